package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// Host is one host of the Clusterfile, and what this run has learnt of it.
type Host struct {
	providers.Machine
	// Conn leads to the running agent, and comes back by itself after a restart of the agent or the host.
	Conn *grpc.ClientConn
	// Agent and Cluster use Conn, and give each call that is no stream at most CallTimeout.
	Agent   api.HostClient
	Cluster api.ClusterClient

	// Unreachable is why the probe failed, if the network or a damaged file was the cause,
	// or why a worker cannot be used until its agent is upgraded.
	Unreachable error
	Arch        string
	Info        api.AgentInfo
	// Spared means that the leader vouches for the host, so nothing logs in to it without cause.
	Spared bool
	// stillMaster means that the Clusterfile lists the host as a worker, and a master's member list as a master.
	stillMaster bool

	// Staged is the path of an uploaded agent that is still to be removed.
	Staged string
	// Preflight is nil unless preflight has run there.
	Preflight *api.PreflightResult
	// Entry is the host's line of the committed spec. That of a new host has no ID, and only what its arrival adds.
	Entry plan.Host

	fleet      *Fleet
	turnToDial *semaphore.Weighted
	// login is nil until there is one, and again once its connection is lost. lastLogin stays.
	login, lastLogin atomic.Pointer[ssh.Host]
}

// Host gives the way to a machine, and contacts nothing yet. It is not safe for concurrent use.
func (f *Fleet) Host(machine providers.Machine) *Host {
	h := &Host{Machine: machine, fleet: f, turnToDial: semaphore.NewWeighted(1)}
	// SSH is the transport's security.
	conn, err := grpc.NewClient("passthrough:///agent",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(h.dialAgent),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 500 * time.Millisecond, Multiplier: 2, MaxDelay: 5 * time.Second},
			MinConnectTimeout: 40 * time.Second,
		}))
	if err != nil {
		panic(fmt.Sprintf("these options are constant, and valid: %v", err))
	}
	h.Conn, h.Agent, h.Cluster = conn, api.NewHostClient(boundedConn{conn}), api.NewClusterClient(boundedConn{conn})
	f.conns = append(f.conns, conn)
	return h
}

// Reachable reports whether the last probe left the host usable.
func (h *Host) Reachable() bool { return h.Unreachable == nil }

// Enrolled reports whether the host belongs to a cluster.
func (h *Host) Enrolled() bool { return h.Info.ClusterID != "" }

// IsMaster is of the present, since the Clusterfile may give a host a role that it does not have yet.
func (h *Host) IsMaster() bool {
	self, _ := h.Info.MemberList.Member(h.Info.AgentID)
	return h.stillMaster || (h.Role == plan.Master && self.Role == plan.Master)
}

// IsAt reports whether the Clusterfile puts the host at this address.
func (h *Host) IsAt(ip netip.Addr) bool { return h.Address == ip.String() || h.InternalAddress == ip }

// RemoteIP is the address that was dialled. It is not valid before a login, or for a name that a bastion resolved.
func (h *Host) RemoteIP() netip.Addr {
	if login := h.lastLogin.Load(); login != nil {
		return login.RemoteIP()
	}
	return netip.Addr{}
}

func loginOf(m providers.Machine) ssh.Target {
	login := ssh.Target{Address: m.Address, SSH: m.SSH, KnownHosts: m.KnownHosts, Label: m.Name}
	if m.Via != nil {
		login.Via = new(loginOf(*m.Via))
	}
	return login
}

// Connect logs in, unless an earlier login still stands.
func (h *Host) Connect(ctx context.Context) (*ssh.Host, error) {
	// Conn dials by itself, with a context that no interrupt ends.
	if err := h.turnToDial.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.turnToDial.Release(1)
	if login := h.login.Load(); login != nil {
		return login, nil
	}
	login, err := h.fleet.dialer.Dial(ctx, loginOf(h.Machine))
	if err != nil {
		return nil, err
	}
	h.lastLogin.Store(login)
	h.login.Store(login)
	return login, nil
}

// forget drops a connection that was lost, so that the next use dials again.
func (h *Host) forget(login *ssh.Host, cause error) {
	if errors.Is(cause, ssh.ErrUnreachable) {
		h.login.CompareAndSwap(login, nil)
	}
}

// Run runs a command as root, and gives its standard output. stdin may be nil.
func (h *Host) Run(ctx context.Context, stdin io.Reader, argv ...string) ([]byte, error) {
	login, err := h.Connect(ctx)
	if err != nil {
		return nil, err
	}
	output, err := login.Run(ctx, stdin, argv...)
	h.forget(login, err)
	return output, err
}

// Script is Run for a shell script with no input, whose arguments are $1 and so on.
func (h *Host) Script(ctx context.Context, script string, args ...string) ([]byte, error) {
	return h.Run(ctx, nil, append([]string{"sh", "-c", script, "sh"}, args...)...)
}

// Pipe starts a command as root, and gives its standard input and output. ctx bounds only the start.
func (h *Host) Pipe(ctx context.Context, argv ...string) (net.Conn, error) {
	login, err := h.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := login.Pipe(ctx, argv...)
	h.forget(login, err)
	return conn, err
}
