package actions

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

var deadSettings = plan.Kubernetes{Kubelet: plan.Component{Args: map[string]string{"network-plugin": "cni"}}}

const deadRefusal = "kubernetes.kubelet.extraArgs.network-plugin: is no flag"

func TestADeadSettingIsRefusedBeforeAHostIsTouched(t *testing.T) {
	s := newSite(t, newLaptop(t), "m1")
	f := s.open("m1")
	defer f.Close()
	f.File.Kubernetes = deadSettings
	_, applyErr := Apply(t.Context(), f, ApplyOptions{})
	_, planErr := Plan(t.Context(), f, ApplyOptions{})
	_, checkErr := Check(t.Context(), f)
	for command, err := range map[string]error{"apply": applyErr, "plan": planErr, "check": checkErr} {
		fleettest.WantError(t, command, err, deadRefusal)
		if !badinput.Is(err) {
			t.Errorf("%s does not take it for bad input", command)
		}
	}
	s.with(func() {
		if m := s.machines[0]; len(m.staged) > 0 || m.id != "" {
			t.Errorf("the host was changed, by %v", s.calls)
		}
	})

	absent := func(context.Context, string, []string) (*image.Image, error) { return nil, nil }
	_, err := inputs{settings: f.File.Settings}.forNewCluster(absent)(t.Context(), "kubernetes:v1.34.3", nil)
	fleettest.WantError(t, "with no host and no image yet", err, deadRefusal)
}

func TestWhatAClusterRunsWithIsRefusedOnlyOnAnotherMinor(t *testing.T) {
	in := inputs{settings: plan.Settings{Kubernetes: deadSettings}}
	committed := plan.Spec{Settings: in.settings, Image: plan.Image{Kubernetes: "v1.33.4"}}
	for version, want := range map[string]string{"v1.33.4": "", "v1.33.9": "", "v1.34.3": deadRefusal} {
		fleettest.WantError(t, version, in.refuseDeadSettings(committed, plan.Image{Kubernetes: version}), want)
	}
}

func TestADeadSettingIsRefusedBeforeAnAgentIsReplaced(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1")
	s.with(func() { s.machines[1].oldAgent = true })
	apply := func() error {
		f := s.open("m1", "w1")
		defer f.Close()
		f.File.Kubernetes = deadSettings
		_, err := Apply(t.Context(), f, ApplyOptions{UpgradeAgents: true})
		return err
	}
	fleettest.WantError(t, "a new setting", apply(), deadRefusal)
	if got := s.made("upload", "copy", "upgrade swap"); got != nil {
		t.Errorf("the hosts got %q", got)
	}
	s.with(func() { s.state.Spec.Kubernetes = deadSettings })
	fleettest.WantError(t, "one that the cluster has", apply(), "")
}

func TestADeadSettingOfAPoolOrAHostIsRefusedBeforeAnAgentIsReplaced(t *testing.T) {
	t.Parallel()
	dead := plan.Kubelet{Args: deadSettings.Kubelet.Args}
	for place, give := range map[string]func(*clusterfile.File){
		"in the pool old, ":  func(f *clusterfile.File) { f.Pools = []plan.Pool{{Name: "old", Kubelet: dead}} },
		"in hostOverrides, ": func(f *clusterfile.File) { f.Overrides = map[string]clusterfile.Host{"w1": {Kubelet: dead}} },
	} {
		s := running(t, 2, "m1", "w1")
		s.with(func() { s.machines[1].oldAgent = true })
		f := s.open("m1", "w1")
		give(f.File)
		_, err := Apply(t.Context(), f, ApplyOptions{UpgradeAgents: true})
		f.Close()
		fleettest.WantError(t, place, err, place+deadRefusal)
		if got := s.made("upload", "copy", "upgrade swap"); got != nil {
			t.Errorf("%sthe hosts got %q", place, got)
		}
	}
}

func TestADeadSettingIsRefusedFirstWhereverTheImageIsAndHoweverOldTheMasters(t *testing.T) {
	// If the refusal came late, the image would be built.
	const nowhere = "http://127.0.0.1:1"
	t.Setenv("SEALER_KUBERNETES_MIRROR", nowhere)
	t.Setenv("SEALER_GITHUB_MIRROR", nowhere)
	t.Setenv("SEALER_REGISTRY_MIRRORS", "registry.k8s.io="+nowhere)
	archive := filepath.Join(t.TempDir(), "acme.tar")
	store, err := image.Open(t.TempDir())
	fleettest.WantError(t, "open a store", err, "")
	_, err = source.Save(t.Context(), store, image.Entry{Image: imagetest.New(t, store, 2)}, image.Entry{}, archive)
	fleettest.WantError(t, "save", err, "")
	const onlyInTheCluster = "gone.tar"
	for _, reference := range []string{"acme:1", "kubernetes:v1.35.1", archive, onlyInTheCluster} {
		for _, oldMaster := range []bool{false, true} {
			s := running(t, 2, "m1", "w1")
			s.with(func() {
				s.machines[0].oldAgent, s.machines[1].oldAgent, s.state.Spec.Image.Reference = oldMaster, true, onlyInTheCluster
			})
			f := s.open("m1", "w1")
			f.File.Kubernetes, f.File.Image = deadSettings, reference
			_, err := Plan(t.Context(), f, ApplyOptions{UpgradeAgents: true})
			fleettest.WantError(t, "plan with "+reference, err, deadRefusal)
			_, err = Apply(t.Context(), f, ApplyOptions{UpgradeAgents: true})
			fleettest.WantError(t, "apply with "+reference, err, deadRefusal)
			f.Close()
			if got := s.made("upload", "copy", "upgrade swap"); got != nil {
				t.Errorf("with %s, and an old master %t, the hosts got %q", reference, oldMaster, got)
			}
		}
	}
}

func TestEtcdsFlagsAreJudgedByTheEtcdThatIsToRun(t *testing.T) {
	const refusal = "kubernetes.etcd.extraArgs.enable-v2: is no flag of this program in etcd 3.6; remove it; 3.5 still had it"
	var in inputs
	in.settings.Kubernetes.Etcd.Args = map[string]string{"enable-v2": "true"}
	old := plan.Image{Kubernetes: "v1.33.4", EtcdTag: "3.5.33-0"}
	committed := plan.Spec{Settings: in.settings, Image: old}
	fleettest.WantError(t, "an install", in.refuseDeadSettings(plan.Spec{}, old), "")
	fleettest.WantError(t, "an upgrade", in.refuseDeadSettings(committed, plan.Image{Kubernetes: "v1.33.4", EtcdTag: "3.6.5-0"}), refusal)
	fleettest.WantError(t, "an image to be built", in.refuseDeadSettings(committed, plan.Image{Reference: "kubernetes:v1.34.3"}), refusal)
	in.settings.Kubernetes.SystemImages.Etcd = "hub.example.com/etcd:v3.6.5"
	fleettest.WantError(t, "an etcd of the file's own", in.refuseDeadSettings(committed, old), refusal)
}
