// Package nodeservices is what sealer-node.service runs: the API proxy, the
// registry mirror and the pod network. They follow one file on disk and need no
// agent, so Kubernetes keeps serving, across reboots too, with every agent stopped.
package nodeservices

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiproxy"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/mirror"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet/flannel"
	"github.com/sealer-seed/sealer/internal/sleep"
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

// RunPodNetwork is the body of the process that Run starts with
// Options.PodNetworkArgs; stdin is that process's standard input. It returns nil
// when ctx ends or the parent is gone. The process must exit when it returns.
func RunPodNetwork(ctx context.Context, stdin io.Reader, log *slog.Logger) error {
	return podnet.Child(ctx, stdin, func(ctx context.Context, c podnet.Config) error {
		go maintainHostPorts(ctx, c, log)
		return flannel.Run(ctx, c, log)
	})
}

// maintainHostPorts needs no API, so it also works while flannel waits for one.
func maintainHostPorts(ctx context.Context, c podnet.Config, log *slog.Logger) {
	ports := podnet.HostPorts{Runtime: host.RunningSandboxes, Log: log, DualStack: c.DualStack()}
	for sleep.For(ctx, podnet.RulesInterval) {
		attempt, cancel := context.WithTimeout(ctx, time.Minute)
		if err := ports.Repair(attempt); err != nil {
			log.Error("host ports lack their packet rules; deleting such a pod writes them anew", "error", err)
		}
		cancel()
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

func (s *services) apply(ctx context.Context, c Config) {
	s.applied.Store(nil)
	defer s.applied.Store(&c)
	if guard := c.MetadataGuard; guard.Service.IsValid() {
		s.metadataSlot.ensure(ctx, guard, guard.Maintain)
	} else {
		s.metadataSlot.stop()
	}
	if p := c.APIProxy; p != nil {
		s.proxy.SetTargets(*p)
		s.proxySlot.ensure(ctx, p.Listen, listening(p.Listen, s.proxy.Serve))
	} else {
		s.proxySlot.stop()
	}
	if m := c.Mirror; m != nil {
		s.mirror.SetSource(m.Store, m.Image)
		s.mirrorSlot.ensure(ctx, m.Listen, listening(m.Listen, func(ctx context.Context, l net.Listener) error {
			return s.mirror.Serve(ctx, mirror.WithTLS(l, MirrorCertificate(s.Path)))
		}))
	} else {
		s.mirrorSlot.stop()
	}
	s.applyNetworkPolicy(ctx, c)
	if c.PodNetwork != nil {
		network := c.podNetwork()
		s.podNetworkSlot.ensure(ctx, network, func(ctx context.Context, started func()) error {
			started()
			return podnet.Spawn(ctx, s.PodNetworkArgs, network)
		})
	} else {
		s.podNetworkSlot.stop()
	}
	s.applyVolumes(ctx, c.Volumes)
	if c.DNSAddress.IsValid() {
		s.dnsSlot.ensure(ctx, c.DNSAddress, holding(c.DNSAddress))
	} else {
		s.dnsSlot.stop()
	}
	s.floating.apply(ctx, c)
	s.applySocket(ctx, c)
}

func listening(address netip.AddrPort, serve func(context.Context, net.Listener) error) service {
	return func(ctx context.Context, started func()) error {
		l, err := net.Listen("tcp", address.String())
		if err != nil {
			return err
		}
		defer l.Close()
		started()
		return serve(ctx, l)
	}
}
