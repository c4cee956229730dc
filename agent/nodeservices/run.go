// Package nodeservices is what sealer-node.service runs: the API proxy, the
// registry mirror and the pod network. They follow one file on disk and need no
// agent, so Kubernetes keeps serving, across reboots too, with every agent stopped.
package nodeservices

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiproxy"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/mirror"
)

// reloadInterval bounds the wait for a change that raised no event, as when the directory was made anew.
const reloadInterval = 5 * time.Second

// Options are the inputs of Run.
type Options struct {
	// Path is the configuration file.
	Path string
	// Socket is where Verify, ReportFloating and StandAside are answered.
	Socket string
	// PodNetworkArgs are the arguments that make this executable call
	// RunPodNetwork. Flannel may exit or panic, so it gets a process of its own.
	PodNetworkArgs []string
	Log            *slog.Logger
	// Ready, if set, is called once, when the first configuration is applied.
	Ready func()
}

// Run keeps the services as the file declares them until ctx ends, and then
// returns nil. A change disturbs only the service that it concerns, a bad file
// leaves the last good one in force, and a service that fails is started again.
func Run(ctx context.Context, o Options) error {
	if o.Path == "" || o.Socket == "" || len(o.PodNetworkArgs) == 0 {
		return errors.New("node services need a configuration path, a socket and the pod network's arguments")
	}
	s := newServices(o)
	defer s.apply(ctx, Config{})

	// A host may have used up its inotify instances, and the services must run all the same.
	var changes <-chan fsnotify.Event
	var overflows <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		changes, overflows = watcher.Events, watcher.Errors
	}
	var complaint string
	for {
		if watcher != nil {
			_ = watcher.Add(filepath.Dir(o.Path)) // tried again each time
		}
		if c, err := Load(o.Path); err != nil {
			if err.Error() != complaint {
				o.Log.Error("configuration ignored; the services stay as they are", "error", err)
			}
			complaint = err.Error()
		} else {
			complaint = ""
			applied := s.applied.Load()
			if !reflect.DeepEqual(applied, &c) {
				s.apply(ctx, c)
				if applied == nil && o.Ready != nil {
					o.Ready()
				}
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changes:
		case <-overflows:
		case <-time.After(reloadInterval):
		}
	}
}

type services struct {
	Options
	// applied is what runs. It is nil during a change.
	applied  atomic.Pointer[Config]
	proxy    *apiproxy.Proxy
	mirror   *mirror.Mirror
	floating *floating

	slots slots

	metadataSlot, proxySlot, mirrorSlot, policySlot, podNetworkSlot, volumesSlot, provisionerSlot, dnsSlot, socketSlot *slot
}

func newServices(o Options) *services {
	all := slots{}
	s := &services{
		Options:         o,
		slots:           all,
		metadataSlot:    all.add(o.Log, "metadata-guard"),
		proxySlot:       all.add(o.Log, "api-proxy"),
		mirrorSlot:      all.add(o.Log, "mirror"),
		policySlot:      all.add(o.Log, NetworkPolicyService),
		podNetworkSlot:  all.add(o.Log, "pod-network"),
		volumesSlot:     all.add(o.Log, VolumesService),
		provisionerSlot: all.add(o.Log, ProvisionerService),
		dnsSlot:         all.add(o.Log, "dns-address"),
		socketSlot:      all.add(o.Log, "socket"),
	}
	s.proxy = apiproxy.New(s.proxySlot.log)
	s.mirror = mirror.New(s.mirrorSlot.log)
	s.floating = newFloating(o, s.proxy.ReachesAPI)
	return s
}

// apply goes in an order: the guard and the policies come before the pod network, and the socket once there is something to ask.
func (s *services) apply(ctx context.Context, c Config) {
	s.applied.Store(nil)
	s.applyMetadataGuard(ctx, c)
	s.applyAPIProxy(ctx, c)
	s.applyMirror(ctx, c)
	s.applyNetworkPolicy(ctx, c)
	s.applyPodNetwork(ctx, c)
	s.applyVolumes(ctx, c)
	s.applyDNSAddress(ctx, c)
	s.floating.apply(ctx, c)
	s.applySocket(ctx, c)
	s.applied.Store(&c)
}

func (s *services) applyAPIProxy(ctx context.Context, c Config) {
	if c.APIProxy == nil {
		s.proxySlot.stop()
		return
	}
	s.proxy.SetTargets(*c.APIProxy)
	s.proxySlot.ensure(ctx, c.APIProxy.Listen, listening(c.APIProxy.Listen, s.proxy.Serve))
}
