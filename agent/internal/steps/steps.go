// Package steps carries out the steps of a plan on this host.
//
// A step observes first and acts only on a difference. It may be killed at any
// instant and run again, and it runs every few seconds, so observing must be cheap.
// Each step defines itself in its own file. ARCHITECTURE.md says how to add one.
package steps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// Masters is what steps ask of the control-plane agents.
type Masters interface {
	Credential(ctx context.Context, request *api.CredentialRequest) (cert string, err error)
	CAs(ctx context.Context) (pki.Kubernetes, error)
}

// Fetcher gets the cluster image from peers into the store.
type Fetcher interface {
	Image(ctx context.Context, digest image.Digest) (*image.Image, error)
	Fetch(ctx context.Context, img *image.Image, blobs []image.Blob) error
}

// Executor runs steps, one at a time.
type Executor struct {
	Host    *host.Host
	Probes  Probes
	Etcd    Etcd
	Store   *image.Store
	Fetcher Fetcher
	Masters Masters
	// RemoveProxyRules is teardown.RemoveProxyRules.
	RemoveProxyRules func(context.Context) error

	// apiDownSince is the last crash of the API server for which the kubelet was restarted.
	apiDownSince time.Time
	kubelet      kubeletWatch
	// loadedRevocations is the digest of those that the API server was last seen to refuse.
	loadedRevocations string
	boot              bootState
	// nodeServices is their file as it was last read whole.
	nodeServices nodeservices.Config
}

// Local performs on the machine that this process runs on. Steps also need the Store, the Fetcher and the Masters.
func Local(j *journal.Journal) *Executor {
	return &Executor{Host: host.New(host.Local, j), Probes: &localProbes{}, Etcd: etcdClient{}, RemoveProxyRules: teardown.RemoveProxyRules}
}

// job is one run of one step.
type job struct {
	*Executor
	plan    plan.Plan
	permits runner.Permits
}

type definition struct {
	converge func(job, context.Context, any) error
	deadline time.Duration
	remedy   string
}

const (
	brief    = 2 * time.Minute
	long     = 10 * time.Minute
	scripted = 30 * time.Minute

	// waitPerRun is how long one run of a step waits for another program.
	waitPerRun = 4 * time.Second

	seeAgentLog      = "see `journalctl -u sealer-agent` on the host"
	getLayers        = "run `sealer-seed apply` again to finish the upload; check disk space, and that hosts reach each other on TCP port 7443"
	seeContainerdLog = "see `journalctl -u containerd` on the host"
	seeNodeLog       = "see `journalctl -u sealer-node` on the host"
)

var definitions = map[plan.StepKind]definition{}

// define says how a step converges, how long one run may take, and what to do when it keeps failing.
func define(kind plan.StepKind, converge func(job, context.Context) error, deadline time.Duration, remedy string) {
	definitions[kind] = definition{func(j job, ctx context.Context, _ any) error { return converge(j, ctx) }, deadline, remedy}
}

// defineWith is define for a step that has an input.
func defineWith[I any](kind plan.StepKind, converge func(job, context.Context, I) error, deadline time.Duration, remedy string) {
	definitions[kind] = definition{func(j job, ctx context.Context, input any) error { return converge(j, ctx, input.(I)) }, deadline, remedy}
}

// Knows reports whether this agent can run steps of a kind.
func (*Executor) Knows(kind plan.StepKind) bool {
	_, ok := definitions[kind]
	return ok
}

// Remedy says what to do when a step of this kind keeps failing.
func (*Executor) Remedy(kind plan.StepKind) string { return definitions[kind].remedy }

// Execute converges on one step. It asks for a permit before each change.
func (p *Executor) Execute(ctx context.Context, whole plan.Plan, step plan.Step, permits runner.Permits) error {
	d := definitions[step.Kind]
	ctx, cancel := context.WithTimeoutCause(ctx, d.deadline, fmt.Errorf("not done after %s", d.deadline))
	defer cancel()
	p.Host.Permit = permits.Change
	return d.converge(job{Executor: p, plan: whole, permits: permits}, ctx, step.Input)
}

func (j job) image() (*image.Image, error) { return j.Store.Image(image.Digest(j.plan.Image.Digest)) }

// changing reports whether an installed host is on its way to a new generation, and so must prove what it has restarted.
func (j job) changing() bool {
	applied := j.Host.Journal.Read().AppliedGeneration
	return applied > 0 && applied != j.plan.Stamp.Generation
}

// await polls until check passes, and otherwise says that the step waits, with the last error.
func await(ctx context.Context, check func(context.Context) error) error {
	giveUp := time.Now().Add(waitPerRun)
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := check(attempt)
		cancel()
		if err == nil || errors.Is(err, host.ErrCrashes) {
			return err
		}
		if time.Now().After(giveUp) {
			return runner.Waiting{Err: err}
		}
		if !sleep.For(ctx, 250*time.Millisecond) {
			return err
		}
	}
}
