package netpol

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	// recheckInterval bounds the wait for a change that raised no event.
	recheckInterval = 10 * time.Second
	// After a round comes a rest as long as the round, and at least this long. So a storm of changes takes half a core at most.
	leastRest = 5 * time.Millisecond
	// saveInterval bounds how often the cluster is written to disk, and so how much of it a crash can lose.
	saveInterval = 2 * time.Second
)

// Options are the inputs of Run.
type Options struct {
	NodeName string
	IP       netip.Addr
	// DNSCache, when valid, is where the host's DNS cache listens.
	DNSCache   netip.Addr
	Kubeconfig string
	// LeaseDir is host-local's, and CacheDir libcni's.
	LeaseDir, CacheDir string
	// CRISocket is containerd's, which is asked about the sandboxes that the cache has lost.
	CRISocket string
	// StateFile keeps the Cluster.
	StateFile string
	Log       *slog.Logger
}

type enforcer struct {
	Options
	filter packetFilter
	health health
	// cluster is nil until the API or the disk has told of it.
	cluster atomic.Pointer[Cluster]
	due     atomic.Pointer[[]announcement]
	// wake calls for a round, unsaved for a save, and unannounced for a look at due.
	wake, unsaved, unannounced chan struct{}

	// The rest is the rounds' own.
	sandboxes sandboxReader
	// stateLost means that there was a cluster on disk, which cannot be read.
	stateLost bool
	// rules are compiled from these two. current means that the filter has taken them.
	compiledCluster *Cluster
	compiledHost    Host
	rules           *Ruleset
	current         bool
}

// Run enforces the cluster's policies until ctx ends, and leaves the rules in force.
// It calls started once those that follow from the disk are, so that they are back before the kubelet starts.
// The check that it passes gives what keeps it from enforcing the policies.
func Run(ctx context.Context, o Options, started func(probe.Check)) error {
	wake := make(chan struct{}, 1)
	k := &kernel{changed: wake, log: o.Log}
	defer k.stopListening()
	return run(ctx, o, k, wake, started)
}

// Remove takes away all that Run has left.
func Remove(stateFile string) error {
	return errors.Join(removeTables(), os.RemoveAll(stateFile))
}

func run(ctx context.Context, o Options, filter packetFilter, wake chan struct{}, started func(probe.Check)) error {
	e := &enforcer{
		Options: o, filter: filter, health: health{log: o.Log},
		sandboxes: sandboxReader{leaseDir: o.LeaseDir, cacheDir: o.CacheDir, criSocket: o.CRISocket},
		wake:      wake, unsaved: make(chan struct{}, 1), unannounced: make(chan struct{}, 1),
	}
	e.load()
	var background sync.WaitGroup
	defer e.saveIfDue()
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { e.follow(ctx) })
	background.Go(func() { e.keepSaving(ctx) })
	questions := make(chan question)
	check := func(asking context.Context) error { return ask(asking, questions, ctx.Done()) }
	e.loop(ctx, questions, sync.OnceFunc(func() { started(check) }))
	return ctx.Err()
}

func (e *enforcer) loop(ctx context.Context, questions <-chan question, started func()) {
	// A host may have used up its inotify instances, and then has to look often.
	var files <-chan fsnotify.Event
	var overflows <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		files, overflows = watcher.Events, watcher.Errors
	}
	var asker question
	for {
		watching := watcher != nil
		for _, dir := range e.sandboxes.dirs() {
			watching = watching && os.MkdirAll(dir, 0o700) == nil && watcher.Add(dir) == nil
		}
		began := time.Now()
		e.round()
		started()
		if asker != nil {
			asker <- e.health.verdict()
			asker = nil
		}
		sleep.For(ctx, max(leastRest, time.Since(began)))
		next := recheckInterval
		if e.rules != nil && (!watching || !e.current) {
			next = retryInterval / 4
		}
		select {
		case <-ctx.Done():
			return
		case asker = <-questions:
		case <-e.wake:
		case <-files:
		case <-overflows:
		case <-time.After(next):
		}
	}
}

// round brings the packet filter up to date.
func (e *enforcer) round() {
	cluster := e.cluster.Load()
	if cluster != nil {
		e.health.note(knowingCluster, nil)
		e.compile(cluster)
	} else {
		e.health.note(knowingCluster, errors.New("the policies are not known yet"))
		// Whatever rules there are stay until the API answers.
		if !e.stateLost || (e.rules == nil && e.filter.intact()) {
			return
		}
		e.rules = &Ruleset{Host: addressesOf(e.IP)}
	}
	if e.current && e.filter.intact() {
		return
	}
	if e.current {
		e.Log.Warn("the packet rules of NetworkPolicy were changed, and are written again")
	}
	err := e.filter.write(e.rules)
	e.current = err == nil
	e.health.note(writingRules, err)
}

func (e *enforcer) compile(cluster *Cluster) {
	h := Host{NodeName: e.NodeName, IP: e.IP, DNSCache: e.DNSCache}
	var err error
	if len(cluster.Policies) > 0 {
		h.Sandboxes, err = e.sandboxes.read()
	}
	e.health.note(readingSandboxes, err)
	if cluster == e.compiledCluster && reflect.DeepEqual(h, e.compiledHost) {
		return
	}
	due := announcements(cluster, h)
	e.due.Store(&due)
	sleep.Wake(e.unannounced)
	rules := Compile(cluster, h)
	e.current = e.current && reflect.DeepEqual(rules, e.rules)
	e.compiledCluster, e.compiledHost, e.rules = cluster, h, rules
}

func (e *enforcer) load() {
	stored, found, err := record.Load[Cluster](e.StateFile)
	if found {
		e.cluster.Store(&stored)
		return
	}
	if err != nil {
		e.stateLost = true
		e.Log.Error("the stored policies are lost; unless their rules are still in force, pods are shut until the API answers", "error", err)
	}
}

func (e *enforcer) keepSaving(ctx context.Context) {
	for first := true; first || sleep.For(ctx, saveInterval); first = false {
		if sleep.UntilWoken(ctx, e.unsaved) {
			e.save()
		}
	}
}

func (e *enforcer) saveIfDue() {
	if len(e.unsaved) > 0 {
		e.save()
	}
}

func (e *enforcer) save() {
	err := record.Save(e.StateFile, e.cluster.Load())
	if err != nil {
		err = fmt.Errorf("store the policies for the next boot: %w", err)
		sleep.Wake(e.unsaved)
	}
	e.health.note(saving, err)
}
