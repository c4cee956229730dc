package actions

import (
	"context"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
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
