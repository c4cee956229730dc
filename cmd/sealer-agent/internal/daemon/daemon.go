// Package daemon is the running agent: the operator's socket and, once the host is
// enrolled, the agent, the peers' port and, on a master, the coordinator.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/cmd/sealer-agent/internal/metrics"
	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/coordinator/autoscale"
	"github.com/sealer-seed/sealer/coordinator/autoupgrade"
	"github.com/sealer-seed/sealer/coordinator/podgc"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/swarm"
)

const raftDir = plan.AgentDir + "/raft"

type daemon struct {
	identity agent.Identity
	log      *slog.Logger
	history  *history.Log
	// held reports whether an upgrade of this agent may still be rolled back.
	held func() bool
	// start runs a part of the daemon. If one fails, all end, and systemd starts them afresh.
	start func(part func(context.Context) error)

	// enrolling lets one claim or enrolment proceed at a time.
	enrolling sync.Mutex
	member    atomic.Pointer[member]
}

// member is the daemon once enrolled. Only a master has a coordinator.
type member struct {
	agent       *agent.Agent
	coordinator *coordinator.Coordinator
}

func (m *member) reading() metrics.Reading {
	r := metrics.Reading{
		Cluster: m.agent.ClusterName(), Node: m.agent.Mesh().Self().NodeName, Role: m.agent.Mesh().Self().Role,
		Report: m.agent.Report(), Repairs: m.agent.Repairs(), Certificates: agent.Certificates(),
	}
	if m.coordinator != nil {
		r.Master = new(m.coordinator.Vitals())
	}
	return r
}

// Run serves until ctx ends.
func Run(ctx context.Context, log *slog.Logger) error {
	parts, ctx := errgroup.WithContext(ctx)
	d := &daemon{log: log, history: history.New(plan.HistoryFile, log)}
	defer d.history.Flush()
	d.start = func(part func(context.Context) error) { parts.Go(func() error { return part(ctx) }) }
	err := d.open()
	agent.NoteStart(err)
	if err != nil {
		return err
	}
	NotifyReady(ctx, d.checkLocks)
	return parts.Wait()
}

// open loads the host's state, and starts the parts that it calls for.
func (d *daemon) open() (err error) {
	if d.held, err = agent.UpgradeHold(); err != nil {
		return err
	}
	// The copies stand in for what cannot be repaired now.
	if err := agent.RepairStateFiles(); err != nil {
		d.log.Warn("a state file cannot be repaired", "error", err)
	}
	if d.identity, err = agent.LoadIdentity(); err != nil {
		return err
	}
	if err := d.activate(); err != nil && !errors.Is(err, agent.ErrNotEnrolled) {
		return err
	}

	socket, err := listenForOperator()
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(api.MaxMessageBytes))
	api.RegisterHostServer(server, hostService{daemon: d})
	api.RegisterClusterServer(server, coordinator.ClusterService(d.coordinator))
	swarm.Receive(server, d.store, func(bytes int) { d.history.Received(history.Seed, bytes) })
	d.serve(server, socket)
	return nil
}

func (d *daemon) activate() error {
	a, err := agent.Open(d.identity, d.log, d.history, d.held)
	if err != nil {
		return err
	}
	m := &member{agent: a}
	self := a.Mesh().Self()
	listener, err := net.Listen("tcp", netip.AddrPortFrom(self.IP, plan.AgentPort).String())
	if err != nil {
		return fmt.Errorf("listen for other agents: %w", err)
	}
	server := a.Mesh().NewServer()
	a.ServePeers(server)
	if self.Role == plan.Master {
		m.coordinator, err = coordinator.Open(coordinator.Config{
			Dir: raftDir, Mesh: a.Mesh(), Log: d.log, HostHistory: d.history, Held: d.held,
			Controllers: append(autoscale.Controllers(cloud.Workers{Log: d.log}), autoupgrade.Controller(a.Store()), podgc.Controller()),
		})
		if err != nil {
			return err
		}
		m.coordinator.ServePeers(server)
		a.AddToReport = m.coordinator.AddToReport
		d.start(m.coordinator.Run)
	} else {
		if err := coordinator.Forget(raftDir); err != nil {
			return err
		}
		d.start(func(ctx context.Context) error {
			settleMemory(ctx, a)
			return nil
		})
	}
	d.serve(server, listener)
	d.start(a.Run)
	d.start(func(ctx context.Context) error {
		metrics.Serve(ctx, netip.AddrPortFrom(self.IP, plan.MetricsPort), m.reading, d.log)
		return nil
	})
	d.member.Store(m)
	d.log.Info("enrolled", "cluster", a.ClusterName(), "agent", self.ID, "role", self.Role)
	return nil
}

func (d *daemon) serve(server *grpc.Server, listener net.Listener) {
	d.start(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, server.Stop)()
		return server.Serve(listener)
	})
}

func (d *daemon) store() *image.Store {
	if m := d.member.Load(); m != nil {
		return m.agent.Store()
	}
	return nil
}

// checkLocks takes the locks of the runner, the store and the state machine, so it blocks if one is stuck.
func (d *daemon) checkLocks() {
	if m := d.member.Load(); m != nil {
		m.agent.Report()
	}
}
