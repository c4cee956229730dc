package tasks

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// addonScene runs the addons' tasks against a fakeAPI.
type addonScene struct {
	*fakeAPI
	leader *fakeLeader
}

func newAddonScene(t *testing.T) addonScene {
	leader := newLeader(t, 1)
	f, client := newFakeAPI(t)
	leader.runner.Objects = func() (Objects, error) { return client.Objects() }
	return addonScene{f, leader}
}

// objectsOf takes each object as "Kind name".
func objectsOf(objects ...string) (text string) {
	for _, o := range objects {
		kind, name, _ := strings.Cut(o, " ")
		version := "v1"
		if kind == "ClusterRole" {
			version = "rbac.authorization.k8s.io/v1"
		}
		if kind == "Widget" {
			version = "acme.test/v1"
		}
		text += "---\napiVersion: " + version + "\nkind: " + kind + "\nmetadata: {name: " + name + "}\n"
	}
	return text
}

func (s addonScene) edit(change func(*plan.Spec)) {
	state := s.leader.State()
	change(&state.Spec)
	must(s.t, s.leader.Commit(fsm.SetSpec{Spec: state.Spec, Seen: state.Stamp.Generation}))
}

func (s addonScene) run(kind plan.TaskKind, addon planner.Addon) error {
	return s.leader.run(planner.Task{Kind: kind, Addon: addon})
}

func (s addonScene) applyManifest(name, text string) error {
	s.edit(func(spec *plan.Spec) { spec.Manifests = []plan.Manifest{{Text: text}} })
	return s.run(plan.ApplyAddon, planner.Addon{Name: name, Kind: planner.ManifestAddon, Digest: "1"})
}

func (s addonScene) applyChart(namespace, text string) error {
	s.edit(func(spec *plan.Spec) {
		spec.Charts = []plan.Chart{{Name: "shop", Namespace: namespace, Values: []string{text}}}
	})
	return s.run(plan.ApplyAddon, planner.Addon{Name: "chart " + namespace, Kind: planner.ChartAddon, Digest: "1"})
}

func (s addonScene) forget(name string) {
	must(s.t, s.leader.Commit(s.leader.State().RecordAddon(name, fsm.AddonRecord{})))
}

func (s addonScene) wantAfterDeletions(names string) {
	s.t.Helper()
	must(s.t, s.run(plan.DeleteOrphans, planner.Addon{}))
	s.wantNames(names)
}

func TestWhatWasThereBeforeIsNeverDeleted(t *testing.T) {
	s := newAddonScene(t)
	s.create(objectsOf("ConfigMap theirs"))
	text := objectsOf("ConfigMap theirs", "ConfigMap ours")
	must(t, s.applyManifest("a", text))
	must(t, s.applyManifest("a", text))
	s.forget("a")
	must(t, s.applyManifest("renamed", text))
	s.forget("renamed")
	s.wantAfterDeletions("theirs")

	s.create(objectsOf("ConfigMap earlier"))
	s.storeRelease("default", "shop", objectsOf("ConfigMap earlier"), "deployed")
	must(t, s.applyChart("default", objectsOf("ConfigMap released")))
	s.forget("chart default")
	s.edit(func(spec *plan.Spec) { spec.Prune = s.leader.State().Leftovers })
	s.wantAfterDeletions("earlier released theirs")
}

func TestAChartsDataOutlastsIt(t *testing.T) {
	s := newAddonScene(t)
	must(
		t,
		s.applyChart("acme", objectsOf("Namespace space", "PersistentVolumeClaim dropped", "PersistentVolumeClaim last", "ConfigMap settings")),
	)
	must(t, s.applyChart("acme", objectsOf("Namespace space", "PersistentVolumeClaim last", "ConfigMap settings")))
	s.forget("chart acme")
	s.wantAfterDeletions("dropped last space")
	must(t, s.applyChart("other", objectsOf("Namespace space")))
}

func TestObjectsMoveBetweenManifestsAndCharts(t *testing.T) {
	s := newAddonScene(t)
	both := objectsOf("ConfigMap settings", "ClusterRole role", "Namespace space")
	must(t, s.applyManifest("a", both+objectsOf("Secret extra")))
	s.forget("a")
	must(t, s.applyChart("default", both))
	s.wantAfterDeletions("role settings space")

	s.forget("chart default")
	must(t, s.applyChart("acme", both))
	s.wantAfterDeletions("role settings space")

	s.forget("chart acme")
	must(t, s.applyManifest("a", objectsOf("ClusterRole role", "Namespace space")))
	s.wantAfterDeletions("role space")
	s.forget("a")
	s.wantAfterDeletions("space")

	must(t, s.applyChart("acme", objectsOf("Namespace space")))
	s.create(objectsOf("ClusterRole theirs"))
	if err := s.applyChart("acme", objectsOf("ClusterRole theirs")); err == nil || !strings.Contains(err.Error(), "cannot be imported") {
		t.Errorf("a chart that names another's object: %v", err)
	}
}

func TestAChartComesBackAfterItsUninstallWasRefused(t *testing.T) {
	s := newAddonScene(t)
	must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
	s.forget("chart acme")
	s.storeRelease("acme", "shop", objectsOf("ConfigMap settings"), "uninstalling")
	must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
}

func TestANewSpecStopsTheDeletions(t *testing.T) {
	s := newAddonScene(t)
	text := objectsOf("ConfigMap a", "ConfigMap b", "ConfigMap c")
	must(t, s.applyManifest("a", text))
	s.forget("a")
	s.onDelete = func() { s.edit(func(*plan.Spec) {}) }
	if err := s.run(plan.DeleteOrphans, planner.Addon{}); !errors.Is(err, fsm.ErrStale) {
		t.Errorf("the deletions ended with %v", err)
	}
	s.wantNames("a b")
}

func TestAnObjectThatIsBeingDeletedIsNotYetApplied(t *testing.T) {
	s := newAddonScene(t)
	s.create("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: going, deletionTimestamp: '2030-01-01T00:00:00Z'}")
	for _, err := range []error{s.applyManifest("a", objectsOf("ConfigMap going")), s.applyChart("default", objectsOf("ConfigMap going"))} {
		if !errors.Is(err, kube.ErrNotYet) {
			t.Errorf("applying it gave %v", err)
		}
	}
}

func TestWhatLeavesAChartStaysUntilItIsNamed(t *testing.T) {
	s := newAddonScene(t)
	must(t, s.applyChart("acme", objectsOf("ConfigMap first", "ConfigMap back", "PersistentVolumeClaim data")))
	must(t, s.applyChart("acme", objectsOf("ConfigMap second")))
	must(t, s.applyChart("acme", objectsOf("ConfigMap second", "ConfigMap back")))
	s.wantAfterDeletions("back data first second")
	left := s.leader.State().Leftovers
	if len(left) != 1 {
		t.Errorf("the leftovers are %v", left)
	}
	s.edit(func(spec *plan.Spec) { spec.Prune = left })
	s.wantAfterDeletions("back data second")
}

func TestAManifestLeavesForLaterWhatNeedsAChart(t *testing.T) {
	s := newAddonScene(t)
	const text = `
apiVersion: unknown.test/v1
kind: Issuer
metadata: {name: issuer}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: acme}}`
	s.edit(func(spec *plan.Spec) {
		spec.Manifests, spec.Charts = []plan.Manifest{{Text: text}}, []plan.Chart{{Name: "shop", Namespace: "acme"}}
	})
	addon := planner.Addon{Name: "a", Kind: planner.ManifestAddon, Digest: "1"}
	must(t, s.leader.run(planner.Task{Kind: plan.ApplyAddon, Addon: addon, Deferral: "shop"}))
	s.wantNames("acme login")
	if record := s.leader.State().Addons["a"]; record.Digest != "" || record.Deferral != "shop" {
		t.Errorf("its record is %+v", record)
	}
	if err := s.run(plan.ApplyAddon, addon); !errors.Is(err, kube.ErrNotYet) || !strings.Contains(err.Error(), "Issuer") {
		t.Errorf("with every chart up, it gave %v", err)
	}
	s.edit(func(spec *plan.Spec) { spec.Charts = nil })
	if err := s.run(plan.ApplyAddon, addon); err == nil || errors.Is(err, kube.ErrNotYet) {
		t.Errorf("with no chart, it gave %v", err)
	}
}

func TestARefusedUninstallHoldsUpNoOtherDeletion(t *testing.T) {
	s := newAddonScene(t)
	must(t, s.applyManifest("a", objectsOf("ConfigMap other")))
	must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
	s.forget("a")
	s.forget("chart acme")
	s.refusing = "shop"
	if err := s.run(plan.DeleteOrphans, planner.Addon{}); err == nil || len(s.leader.State().Orphans) != 1 {
		t.Errorf("it gave %v, and left %v", err, s.leader.State().Orphans)
	}
	s.wantNames("settings")
}

func TestAControllerOutlastsItsCustomResources(t *testing.T) {
	s := newAddonScene(t)
	must(t, s.applyManifest("a", "apiVersion: acme.test/v1\nkind: Widget\nmetadata: {name: widget, finalizers: [acme.test/clean]}"))
	must(t, s.applyChart("acme", objectsOf("ConfigMap controller")))
	s.forget("a")
	s.forget("chart acme")
	if err := s.run(plan.DeleteOrphans, planner.Addon{}); !errors.Is(err, kube.ErrNotYet) {
		t.Errorf("it gave %v", err)
	}
	s.wantNames("controller widget")
	s.create(objectsOf("Widget widget"))
	s.wantAfterDeletions("")
}
