package seeding

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// target is one host of the Clusterfile, and what this run has learnt of it.
type target struct {
	providers.Machine
	dialer *ssh.Dialer

	// unreachable is why the probe failed, if the network or a damaged file was the cause,
	// or why a worker cannot be used until its agent is upgraded.
	unreachable error
	arch        string
	info        api.AgentInfo
	// agentDigest is that of the installed agent. Only an upgrade reads it.
	agentDigest string
	// staged is the path of an uploaded agent that is still to be removed.
	staged          string
	preflightResult *api.PreflightResult
	// spared means that the leader vouches for the host, so nothing logs in to it without cause.
	spared bool
	// stillMaster means that the Clusterfile lists the host as a worker, and a master's member list as a master.
	stillMaster bool
	// replace means that the operator has said that the host was re-imaged.
	replace bool
	// entry is the host's line of the next spec.
	entry plan.Host

	dialling sync.Mutex
	host     *ssh.Host
	opening  sync.Once
	conn     *grpc.ClientConn
}

func (t *target) login() ssh.Target { return loginOf(t.Machine) }

func loginOf(m providers.Machine) ssh.Target {
	login := ssh.Target{Address: m.Address, SSH: m.SSH, KnownHosts: m.KnownHosts, Label: m.Name}
	if m.Via != nil {
		login.Via = new(loginOf(*m.Via))
	}
	return login
}

func (t *target) connect(ctx context.Context) (*ssh.Host, error) {
	t.dialling.Lock()
	defer t.dialling.Unlock()
	if t.host != nil {
		return t.host, nil
	}
	host, err := t.dialer.Dial(ctx, t.login())
	if err == nil {
		t.host = host
	}
	return host, err
}

// forget drops a connection that was lost, so that the next use dials again.
func (t *target) forget(host *ssh.Host, cause error) {
	t.dialling.Lock()
	defer t.dialling.Unlock()
	if errors.Is(cause, ssh.ErrUnreachable) && t.host == host {
		t.host = nil
	}
}

func (t *target) run(ctx context.Context, stdin io.Reader, argv ...string) ([]byte, error) {
	host, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	output, err := host.Run(ctx, stdin, argv...)
	t.forget(host, err)
	return output, err
}

// agent is the connection to the host's agent. It comes back by itself after a restart of the agent or the host.
func (t *target) agent() *grpc.ClientConn {
	t.opening.Do(func() {
		var err error
		// SSH is the transport's security.
		t.conn, err = grpc.NewClient("passthrough:///agent",
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(t.pipe),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 500 * time.Millisecond, Multiplier: 2, MaxDelay: 5 * time.Second},
				MinConnectTimeout: 40 * time.Second,
			}))
		if err != nil {
			panic(fmt.Sprintf("these options are constant, and valid: %v", err))
		}
	})
	return t.conn
}

func (t *target) pipe(ctx context.Context, _ string) (net.Conn, error) {
	host, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	// An agent of any other format fails, so no call reaches one.
	conn, err := host.Pipe(ctx, plan.AgentBinary, "pipe", fmt.Sprint("--format=", release.Format))
	t.forget(host, err)
	return conn, err
}

func (t *target) close() {
	if t.conn != nil {
		_ = t.conn.Close() // the work is over
	}
}

// failed words the error of a call to this host's agent, without gRPC's framing.
func (t *target) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", t.Name, action, callError{err})
}

type callError struct{ error }

func (e callError) Error() string { return status.Convert(e.error).Message() }

func (e callError) Unwrap() error { return e.error }

func (t *target) describe(ctx context.Context) (*api.DescribeResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	description, err := api.NewHostClient(t.agent()).Describe(ctx, &api.DescribeRequest{})
	return description, t.failed("reach the agent", err)
}
