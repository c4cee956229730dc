// Package steps carries out the steps of a plan on this host.
//
// A step observes first and acts only on a difference. It may be killed at any
// instant and run again, and it runs every few seconds, so observing must be cheap.
// To add one: name it in package plan, place it in planFor, and list it in the table here.
package steps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// Masters is what steps ask of the control-plane agents.
type Masters interface {
	Credential(ctx context.Context, purpose api.CredentialRequest_Purpose, publicKey string) (cert string, err error)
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

	// apiDownSince is the last crash of the API server for which the kubelet was restarted.
	apiDownSince time.Time
	kubelet      kubeletWatch
	// nodeServices is their file as it was last read whole.
	nodeServices nodeservices.Config
}

// Local performs on the machine that this process runs on. Steps also need the Store, the Fetcher and the Masters.
func Local(j *journal.Journal) *Executor {
	return &Executor{Host: host.New(host.Local, j), Probes: &localProbes{}, Etcd: etcdClient{}}
}

// job is one run of one step.
type job struct {
	*Executor
	plan    plan.Plan
	step    plan.Step
	permits runner.Permits
}

type definition struct {
	converge func(job, context.Context) error
	deadline time.Duration
	remedy   string
}

const (
	brief    = 2 * time.Minute
	long     = 10 * time.Minute
	scripted = 30 * time.Minute

	// waitPerRun is how long one run of a step waits for another program.
	waitPerRun = 4 * time.Second

	seeAgentLog = "see `journalctl -u sealer-agent` on the host"
	getLayers   = "run `sealer-seed apply` again to finish the upload; check disk space, and that hosts reach each other on TCP port 7443"
	fixScript   = "it is tried again until it succeeds; correct the plugin, or take it out of the Clusterfile, and apply"
	seeNodeLog  = "see `journalctl -u sealer-node` on the host"
)

var definitions = map[plan.StepKind]definition{
	plan.EnsureAgent: {job.ensureAgent, brief, "free some disk space"},
	plan.CheckMounts: {
		job.checkMounts,
		brief,
		"mount it; or, if the data is gone for good or has moved, remove " + plan.MountsFile + " on the host",
	},
	plan.RecordMounts: {job.recordMounts, brief, seeAgentLog},
	plan.ProbeControlPlane: {
		job.probeControlPlane,
		brief,
		"the kubelet restarts a pod that fails its probes; if a setting is at fault, apply the corrected Clusterfile",
	},
	plan.RetireEtcd:      {job.retireEtcd, brief, "stop whatever listens on TCP port 2380"},
	plan.RestartServices: {job.restartServices, brief, "see `journalctl -u kubelet -u containerd` on the host"},
	plan.FetchLayers:     {job.fetchLayers, long, getLayers},
	plan.ConfigureKernel: {
		job.configureKernel,
		brief,
		"install the modules of the running kernel; in a container, load them on its machine",
	},
	plan.ConfigureResolver: {job.configureResolver, brief, seeAgentLog},
	plan.InstallPrograms:   {job.installPrograms, long, "move aside what is in the way; if a layer is missing, " + getLayers},
	plan.ServeMirror:       {job.serveMirror, brief, seeNodeLog},
	plan.StartContainerd:   {job.startContainerd, brief, "see `journalctl -u containerd` on the host"},
	plan.PullImages: {
		job.pullImages,
		long,
		"see `journalctl -u containerd -u sealer-node` on the host; if a layer is missing, " + getLayers,
	},
	plan.ProvideIptables: {job.provideIptables, brief, "install the distribution's iptables package"},
	plan.ServeAPIProxy:   {job.serveAPIProxy, brief, seeNodeLog},
	plan.WriteCAs:        {job.writeCAs, brief, "check that a majority of masters run"},
	plan.BootstrapEtcd:   {job.bootstrapEtcd, long, "see `journalctl -u containerd` on the host"},
	plan.WriteControlPlane: {
		job.writeControlPlane,
		long,
		"check that masters reach each other on TCP port 2380; see `journalctl -u sealer-agent` on the host",
	},
	plan.StartKubelet: {
		job.startKubelet,
		long,
		"see `journalctl -u kubelet` on the host; check that it reaches the masters on TCP port 6443",
	},
	plan.AwaitAPI: {
		job.awaitAPI,
		long,
		"if a setting is at fault, apply the corrected Clusterfile; see /var/log/pods on the host; check that masters reach each other on TCP ports 2379 and 2380",
	},
	plan.StartPodNetwork: {job.startPodNetwork, brief, "check that a master's agent runs"},
	plan.AwaitServiceProxy: {
		job.awaitServiceProxy,
		long,
		"see `kubectl -n kube-system logs -l k8s-app=kube-proxy`; check that the kernel supports network.proxyMode",
	},
	plan.WriteHostAliases:   {job.writeHostAliases, brief, "make /etc/hosts writable"},
	plan.HoldDNSAddress:     {job.holdDNSAddress, brief, seeNodeLog},
	plan.GuardMetadata:      {job.guardMetadata, brief, "check that the kernel has nftables; " + seeNodeLog},
	plan.RefreshPods:        {job.refreshPods, long, "see `journalctl -u containerd` on the host"},
	plan.StopControlPlane:   {job.stopControlPlane, brief, "see `journalctl -u containerd` on the host"},
	plan.RemoveControlPlane: {job.removeControlPlane, long, "see `journalctl -u containerd` on the host"},
	plan.Leave:              {job.leave, brief, "see `journalctl -u sealer-leave` on the host"},
	plan.ServePodNetwork:    {job.servePodNetwork, long, seeNodeLog},
	plan.WriteRootfs:        {job.writeRootfs, long, "free some disk space; if a layer is missing, " + getLayers},
	plan.StoreCleanScripts:  {job.storeCleanScripts, brief, seeAgentLog},
	plan.RunFirstScripts:    {job.runScripts, scripted, fixScript},
	plan.RunInitScripts:     {job.runScripts, scripted, fixScript},
	plan.RunNodeScripts:     {job.runScripts, scripted, fixScript},
	plan.RunLastScripts:     {job.runScripts, scripted, fixScript},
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
	return d.converge(job{Executor: p, plan: whole, step: step, permits: permits}, ctx)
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
