package autoupgrade

import (
	"io"
	"log"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// leader has one master that does all that it is told, and a registry on loopback.
type leader struct {
	coordinator.Leader
	t          *testing.T
	state      fsm.State
	o          planner.Observed
	repository string
	reconcile  coordinator.Reconcile
}

// newLeader runs a version, beside a registry that has Kubernetes v1.34.3 under a tag.
func newLeader(t *testing.T, runs, tag string) *leader {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	l := &leader{t: t, repository: server.Listener.Addr().String() + "/kubernetes"}
	origin, own := l.newStore(), l.newStore()
	img := imagetest.New(t, origin, 1)
	spec := plan.Spec{
		Name: "c", Image: img.Describe(l.repository + ":" + runs),
		Network: plan.Network{
			PodCIDR: netip.MustParsePrefix("100.64.0.0/10"), SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"), Plugin: plan.PluginFlannel,
		},
		Hosts: []plan.Host{{ID: "m1", NodeName: "m1", Role: plan.Master, IP: netip.MustParseAddr("192.0.2.1"), Facts: plan.Facts{Arch: "amd64"}}},
	}
	spec.AutoUpgrade, spec.Image.Kubernetes, spec.Image.Digest, spec.Image.Core = true, runs, "sha256:old", "old"
	spec.Registries = []plan.Registry{{Host: server.Listener.Addr().String(), PlainHTTP: true}}
	access, err := source.AccessOf(spec)
	l.must(err)
	l.must(source.Push(t.Context(), origin, img, l.repository+":"+tag, access, nil))
	l.install(spec)
	l.reconcile = Controller(own).Begin(l)
	return l
}

func (l *leader) newStore() *image.Store {
	store, err := image.Open(l.t.TempDir())
	l.must(err)
	return store
}

func (l *leader) install(spec plan.Spec) {
	l.o = planner.Observed{Now: time.Now(), Leader: "m1", Raft: map[string]bool{"m1": true}, DNS: true}
	l.o.Nodes = map[string]planner.Node{"m1": {Ready: true}}
	changes := []fsm.Change{fsm.Bootstrap("c"), fsm.SetSpec{Spec: spec}, fsm.OpenPKI{KubernetesCA: "CA"}, fsm.RecordEtcd{ClusterID: 1}}
	for len(changes) > 0 {
		for _, change := range changes {
			l.must(l.Commit(change))
		}
		held := l.state.Plans["m1"]
		report := plan.Report{Stamp: held.Stamp, Converged: true, AppliedGeneration: 1}
		for _, step := range held.Steps {
			report.Done = append(report.Done, step.Kind)
		}
		l.o.Reports = map[string]planner.ReceivedReport{"m1": {Report: report, At: l.o.Now}}
		d := l.Desired().Decide(l.o)
		changes = d.Changes
		for _, task := range d.Tasks {
			changes = append(changes, l.finish(task))
		}
	}
	if status := l.Desired().Summarize(l.o); !status.Ready {
		l.t.Fatalf("the cluster is not ready: %+v", status)
	}
}

func (l *leader) finish(task planner.Task) fsm.Change {
	switch task.Kind {
	case plan.ApplyAddon:
		return l.state.RecordAddon(task.Addon.Name, fsm.AddonRecord{Digest: task.Addon.Digest, Ready: true})
	case plan.LabelNode:
		l.o.Nodes["m1"] = planner.Node{Ready: true, LabelsAndTaints: task.LabelsAndTaints}
		return fsm.SetLabels{HostID: "m1", LabelsAndTaints: task.LabelsAndTaints}
	}
	return fsm.FinishTask{Kind: task.Kind, Digest: task.Digest}
}

func (l *leader) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *leader) State() fsm.State           { return l.state }
func (l *leader) Desired() *planner.Desired  { return planner.NewDesired(l.state) }
func (l *leader) Observed() planner.Observed { return l.o }

func (l *leader) Commit(change fsm.Change) (err error) {
	l.state, err = l.state.Apply(change)
	return err
}

func (l *leader) CommitWithEvent(change fsm.Change, _ plan.Event) error { return l.Commit(change) }

func TestANewerPatchIsFollowedOnlyOnAReadyClusterInItsWindow(t *testing.T) {
	l := newLeader(t, "v1.34.1", "v1.34.3")
	for name, hindrance := range map[string]*bool{"a closed window": &l.o.WindowClosed, "a pause": &l.state.Paused, "no DNS": &l.o.DNS} {
		*hindrance = !*hindrance
		l.must(l.reconcile(t.Context()))
		if l.state.Stamp.Generation != 1 {
			t.Fatalf("it upgrades in spite of %s", name)
		}
		*hindrance = !*hindrance
	}
	l.must(l.reconcile(t.Context()))
	if got := l.state.Spec.Image; got.Kubernetes != "v1.34.3" || got.Declared != l.repository+":v1.34.1" || !l.state.Automatic {
		t.Errorf("the image is %+v, and automatic: %t", got, l.state.Automatic)
	}
}

func TestATagThatHoldsAnotherMinorIsRefusedAndStaysAWarning(t *testing.T) {
	l := newLeader(t, "v1.33.1", "v1.33.9")
	for range 2 {
		if err := l.reconcile(t.Context()); err == nil || !strings.Contains(err.Error(), "v1.33.9 is refused") || l.state.Stamp.Generation != 1 {
			t.Fatalf("got %v at generation %d", err, l.state.Stamp.Generation)
		}
	}
	l.state.Spec.AutoUpgrade = false
	l.must(l.reconcile(t.Context()))
}
