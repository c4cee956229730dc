// Package agent is one host's part in the cluster: it pulls its plan from the
// masters, converges on it, reports, and shares the cluster image with its peers.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/internal/disk"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/gossip"
	"github.com/sealer-seed/sealer/transport/mesh"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// ErrNotEnrolled means that this host belongs to no cluster yet.
var ErrNotEnrolled = errors.New("this host belongs to no cluster")

var errNewRole = errors.New("this host has a new role, so its agent starts afresh")

// Agent is an enrolled host.
type Agent struct {
	log     *slog.Logger
	mesh    *mesh.Mesh
	store   *image.Store
	gossip  *gossip.Group
	fetcher *swarm.Fetcher
	runner  *runner.Runner
	steps   *steps.Executor
	held    func() bool
	// storeIsAway means that the disk of the image store was not mounted at the start.
	storeIsAway bool
	identity    Identity
	// membership is as it is stored.
	membership atomic.Pointer[membership]
	// AddToReport is set before Run, on masters, to say how their logs fare.
	AddToReport func(*plan.Report)
	// adopting lets one member list be stored at a time. newRole is signalled by one that gives this host another role.
	adopting sync.Mutex
	newRole  chan struct{}
}

func (m membership) mesh(identity Identity) (*mesh.Mesh, error) {
	memberList, err := m.memberList()
	if err != nil {
		return nil, err
	}
	return mesh.New(mesh.Config{CACert: m.CACert, Cert: m.Cert, Key: identity.Key.Private, MemberList: memberList})
}

// Open loads an enrolled host's state and listens for gossip. Run must follow. held is from UpgradeHold.
func Open(identity Identity, log *slog.Logger, historyLog *history.Log, held func() bool) (*Agent, error) {
	m, enrolled, err := record.Load[membership](membershipPath)
	if err != nil {
		return nil, err
	}
	if !enrolled {
		return nil, ErrNotEnrolled
	}
	a := &Agent{log: log, identity: identity, held: held, newRole: make(chan struct{}, 1)}
	a.membership.Store(&m)
	if a.mesh, err = m.mesh(identity); err != nil {
		return nil, err
	}
	j, err := journal.Open(journalPath)
	if err != nil {
		return nil, err
	}
	a.steps = steps.Local(j)
	if err := a.openStore(a.steps.Host); err != nil {
		return nil, err
	}
	a.fetcher = swarm.NewFetcher(a.store, a.swarmPeers, log)
	a.fetcher.Received = historyLog.Received
	stored, err := loadPlan(planPath, log)
	if err != nil {
		return nil, err
	}
	a.steps.Store, a.steps.Fetcher, a.steps.Masters = a.store, a.fetcher, masters{a.mesh}
	a.runner = runner.New(runner.Config{
		ClusterID: m.ClusterID, HostID: identity.ID, Journal: j, Log: log, History: historyLog, Now: time.Now,
		Stored: stored, Store: func(p plan.Plan) error { return record.Save(planPath, p) },
		PausedHere: func() bool { return host.Local.Exists(plan.PauseFile) },
		Executor:   a.steps,
	})
	a.gossip, err = gossip.Start(gossip.Config{
		ID: identity.ID, ClusterID: m.ClusterID, Key: m.GossipKey, SpareKey: m.SpareGossipKey, Log: log, Peers: a.gossipPeers,
		Address: netip.AddrPortFrom(a.mesh.Self().IP, plan.GossipPort),
	})
	if err != nil {
		return nil, fmt.Errorf("join the gossip: %w", err)
	}
	return a, nil
}

// Mesh connects this agent to the others.
func (a *Agent) Mesh() *mesh.Mesh { return a.mesh }

// Store holds the cluster image.
func (a *Agent) Store() *image.Store { return a.store }

// ClusterName is the name of the cluster that this host belongs to.
func (a *Agent) ClusterName() string { return a.membership.Load().ClusterName }

// Host is this host's entry in the spec; it is empty until the first plan.
func (a *Agent) Host() plan.Host { return a.runner.Plan().Host }

// Repairs counts the changes that were made to repair this host since the agent started.
func (a *Agent) Repairs() uint64 { return a.runner.Repairs() }

// ServePeers registers what other agents may call.
func (a *Agent) ServePeers(server grpc.ServiceRegistrar) { swarm.Serve(server, a.Store) }

// Run works until ctx ends, or until the host has another role or disk, which only a new start can take up.
func (a *Agent) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() { a.gossip.Run(ctx) })
	loops.Go(func() { a.sync(ctx) })
	work := []func(context.Context){a.runner.Run}
	if !a.storeIsAway {
		work = append(work, a.shareImage, a.scrub)
	}
	for _, loop := range work {
		loops.Go(func() {
			if sleep.While(ctx, a.held) {
				loop(ctx)
			}
		})
	}
	err := a.awaitFreshStart(ctx)
	stop()
	loops.Wait()
	a.mesh.Close()
	return err
}

// awaitFreshStart gives the reason for one, or nothing when ctx ends.
func (a *Agent) awaitFreshStart(ctx context.Context) error {
	for a.storeDiskIsAway() == a.storeIsAway {
		select {
		case <-ctx.Done():
			return nil
		case <-a.newRole:
			return errNewRole
		case <-time.After(5 * time.Second):
		}
	}
	return errDiskChanged
}

// Report is this host's account of itself.
func (a *Agent) Report() plan.Report {
	report := a.runner.Report()
	if a.held() {
		report.Failure = &unfinishedUpgrade
	}
	if a.AddToReport != nil {
		a.AddToReport(&report)
	}
	running, _ := host.Local.RunningDigest() // the first step of every plan reports a failure
	p := a.runner.Plan()
	report.Agent, report.KubeletStarted = string(running), a.steps.KubeletStarted()
	report.FullDisk, report.EtcdDiskFree = diskSpace(p, disk.Free)
	a.steps.AddBootTo(&report, p)
	report.Floating = floatingReport(p)
	report.AgentKeys = a.membership.Load().keysDigest()
	if img, err := a.store.Image(image.Digest(cmp.Or(p.NextImage, p.Image.Digest))); err == nil {
		report.Fetched, report.Needed = swarm.Progress(a.store, img.BlobsFor(p.Host.Facts.Arch, p.Host.Role))
		if report.Fetched == report.Needed {
			report.Staged = p.NextImage
		}
		if lists.All(img.Blobs(), a.store.Has) {
			report.Holds = string(img.Digest)
		}
	}
	return report
}
