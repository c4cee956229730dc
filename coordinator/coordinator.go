// Package coordinator is a master's part in running the cluster: raft, the state
// machine, and, while it leads, one loop that commits what the planner decides
// and runs the cluster-wide tasks, with the controllers beside it.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

const (
	// Five times raft's defaults: unpacking images starves hosts of CPU and disk.
	heartbeatTimeout = 5 * time.Second
	leaseTimeout     = heartbeatTimeout / 2
	ioTimeout        = 10 * time.Second
	maxEntryBytes    = api.MaxDocumentBytes
)

// Config is what a coordinator needs.
type Config struct {
	// Dir holds the raft log, and with it the cluster's keys.
	Dir  string
	Mesh *mesh.Mesh
	Log  *slog.Logger
	// HostHistory gets the tasks that this member runs.
	HostHistory *history.Log
	// Held, if set, reports whether this agent's upgrade may still be rolled back. Meanwhile
	// the member votes and may lead, but commits nothing and runs no task, so a rollback loses nothing.
	Held func() bool
	// Controllers run while this member leads.
	Controllers []Controller
}

// Coordinator is one member of the raft group.
type Coordinator struct {
	config     Config
	machine    *machine
	raft       *raft.Raft
	store      *logStore
	kubernetes func() (kubernetesView, error)
	// leaderTerm is set while this member leads and has applied the whole log.
	leaderTerm atomic.Pointer[leaderTerm]
	// conditions are those of the work that every master does.
	conditions conditions
	// checkpoint holds what its file does.
	checkpoint atomic.Pointer[contents]
	// unrecorded guards changes to the file at unrecordedPath.
	unrecorded sync.Mutex
}

// Open starts raft from what is on disk. With an empty disk it waits to be bootstrapped
// or added; it never starts a group by itself.
func Open(config Config) (*Coordinator, error) {
	kept, err := loadCheckpoint(config.Dir)
	if err != nil {
		config.Log.Warn("the checkpoint is passed over, and will be written again from the raft log", "error", err)
	}
	store, snapshots, err := openWholeLog(config.Dir, kept)
	if isDamage(err) && (len(config.Mesh.MemberList().Masters()) > 1 || kept.BootstrapSecrets != nil) {
		config.Log.Warn("the raft log is set aside; a leader sends another, or else `sealer-seed recover` rebuilds it", "error", err)
		if err = SetLogAside(config.Dir); err == nil {
			store, snapshots, err = openLog(config.Dir)
		}
	}
	if err != nil {
		return nil, err
	}
	stream, err := config.Mesh.ListenRaft()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen for raft: %w", err), store.Close())
	}
	settings := raftSettings(config.Mesh.Self().ID)
	c := &Coordinator{config: config, machine: newMachine(), store: store, kubernetes: connectKubernetes}
	c.checkpoint.Store(&kept)
	network := raft.NewNetworkTransportWithLogger(stream, 3, ioTimeout, settings.Logger)
	if c.raft, err = raft.NewRaft(settings, c.machine, store, store, snapshots, network); err != nil {
		return nil, errors.Join(fmt.Errorf("start raft: %w", err), network.Close(), store.Close())
	}
	return c, nil
}

func raftSettings(id string) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(id)
	settings.Logger = hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Info, DisableTime: true})
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = heartbeatTimeout, heartbeatTimeout, leaseTimeout
	settings.ShutdownOnRemove = false
	return settings
}

// Run leads whenever raft elects this member, until ctx ends. It then closes the log.
func (c *Coordinator) Run(ctx context.Context) error {
	// What was applied last must not wait for the next start.
	defer c.renewCheckpoint()
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { c.maintainCheckpoint(ctx) })
	background.Go(func() {
		if sleep.While(ctx, c.held) {
			c.repeat(ctx, &c.conditions, plan.ScheduledBackup, scheduleCheck, c.backupSchedule())
		}
	})
	background.Go(func() { c.repeat(ctx, &c.conditions, "record-kubeconfigs", recordRetry, c.recordLate) })
	resign := func() {}
	for {
		select {
		case leading := <-c.raft.LeaderCh():
			// Two signals of leadership in a row mean that it was lost in between.
			resign()
			resign = func() {}
			if leading {
				resign = c.beginLeaderTerm(ctx)
			}
		case <-ctx.Done():
			// Shutting raft down first releases a leader term that waits for a commit.
			err := c.raft.Shutdown().Error()
			resign()
			return errors.Join(err, c.store.Close())
		}
	}
}

// ServePeers registers what other agents may call.
func (c *Coordinator) ServePeers(server grpc.ServiceRegistrar) {
	api.RegisterMemberServer(server, memberService{Coordinator: c})
	api.RegisterMasterServer(server, masterService{Coordinator: c})
	api.RegisterClusterServer(server, c.Cluster())
}

// Cluster is the service that the operator calls.
func (c *Coordinator) Cluster() api.ClusterServer {
	return ClusterService(func() (*Coordinator, error) { return c, nil })
}

// CAs gives Kubernetes' keys, from this member's copy of the log.
func (c *Coordinator) CAs() (pki.Kubernetes, error) {
	if kubernetes := c.lastKnown().Kubernetes; kubernetes != nil {
		return *kubernetes, nil
	}
	return pki.Kubernetes{}, errNoCAs
}

// Generation is how far this member's copy of the log has come.
func (c *Coordinator) Generation() uint64 { return c.machine.state().Stamp.Generation }

// Events gives the cluster's history, from this member's copy of the log.
func (c *Coordinator) Events() plan.History { return c.lastKnown().History }

// commit appends to the log. When it fails for lost leadership the entry may still
// commit, so every change can be decided again without harm.
func (c *Coordinator) commit(change fsm.Change, with attachments) error {
	if c.held() {
		return errHeld
	}
	if with.Event.Text != "" {
		with.Event.Time = time.Now().UTC()
	}
	with.KeepSpec = true
	data, err := record.Marshal(entry{fsm.Stored{Change: change}, with})
	if err != nil {
		return err
	}
	if len(data) > maxEntryBytes {
		return status.Errorf(
			codes.InvalidArgument,
			"the change takes %d bytes, and the limit is %d; put large manifests in a chart, and long scripts in the cluster image",
			len(data),
			maxEntryBytes,
		)
	}
	future := c.raft.Apply(data, ioTimeout)
	if err := future.Error(); err != nil {
		// The call may have come through another master, whose disk is not the one at fault.
		self := c.config.Mesh.Self()
		return status.Errorf(codes.Unavailable, "the leader %s (%s) could not commit: %v", self.IP, self.NodeName, err)
	}
	refusal, _ := future.Response().(error)
	return refusal
}

func (c *Coordinator) held() bool { return c.config.Held != nil && c.config.Held() }

var errHeld = status.Error(
	codes.FailedPrecondition,
	"the upgrade of the agents is not finished; run `sealer-seed apply --upgrade-agents` again",
)

var errNoLeader = status.Error(codes.Unavailable, "the masters have no leader")

// leading gives this member's leader term, or nil.
func (c *Coordinator) leading() *leaderTerm {
	if c.raft.State() != raft.Leader {
		return nil
	}
	return c.leaderTerm.Load()
}

// onLeader answers a call here if this member leads, and otherwise passes it on to the leader.
// A call that another master has passed on goes no further.
func onLeader[Request, Response any](
	ctx context.Context,
	c *Coordinator,
	passedOn bool,
	method string,
	request Request,
	answer func(*leaderTerm, Request) (*Response, error),
) (*Response, error) {
	if t := c.leading(); t != nil {
		return answer(t, request)
	}
	_, leader := c.raft.LeaderWithID()
	if passedOn || leader == "" || string(leader) == c.config.Mesh.Self().ID {
		return nil, errNoLeader
	}
	conn, err := c.config.Mesh.Conn(string(leader))
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	response := new(Response)
	return response, conn.Invoke(ctx, method, request, response, api.LargeView())
}

// raftMembers gives the group's members, and whether each votes.
func (c *Coordinator) raftMembers() map[string]bool {
	members := map[string]bool{}
	for _, server := range c.raft.GetConfiguration().Configuration().Servers {
		members[string(server.ID)] = server.Suffrage == raft.Voter
	}
	return members
}

func raftServer(h plan.Host) (raft.ServerID, raft.ServerAddress) {
	return raft.ServerID(h.ID), mesh.RaftAddress(h.ID, h.IP)
}
