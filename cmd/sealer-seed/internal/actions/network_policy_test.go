package actions

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
)

func TestEnforcementComesOnWithAQuestionIfAPolicyMayBeThere(t *testing.T) {
	s := running(t, 2, "m1", "w1")
	const some = `{"kind": "NetworkPolicyList", "items": [{"metadata": {"namespace": "shop", "name": "deny-all"}, "spec": {}}]}`
	for policies, question := range map[string]string{
		`{"items": []}`: "", some: "have had no effect so far: shop/deny-all", "": "whatever NetworkPolicies the cluster has",
	} {
		s.with(func() { s.state.Spec.Network.Policy, s.policies = false, policies })
		f := s.open("m1", "w1")
		preview, err := Plan(t.Context(), f, ApplyOptions{})
		lines := preview.Lines
		f.Close()
		if named := strings.Contains(strings.Join(lines, "\n"), "shop/deny-all takes effect"); err != nil || named != (policies == some) {
			t.Errorf("with the policies %s, the plan is %q: %v", policies, lines, err)
		}
		_, err = s.apply(t.Context(), ApplyOptions{}, "m1", "w1")
		fleettest.WantError(t, "apply", err, question)
		if question != "" {
			s.wantChanges()
			_, err = s.apply(t.Context(), ApplyOptions{Confirm: yes}, "m1", "w1")
			fleettest.WantError(t, "apply with a yes", err, "")
		}
		s.with(func() {
			if !s.state.Spec.Network.Policy {
				t.Errorf("with the policies %s it stays off", policies)
			}
		})
		_, err = s.apply(t.Context(), ApplyOptions{}, "m1", "w1")
		fleettest.WantError(t, "the next apply", err, "")
	}
}

func TestTurningEnforcementOffNeedsPrune(t *testing.T) {
	p := edited(func(*plan.Spec) {})
	p.committed.Spec.Network.Policy = true
	_, err := ask(p, ApplyOptions{})
	fleettest.WantError(t, "apply", err, "turn network.policy off")
	if question, err := ask(p, ApplyOptions{Prune: true}); err != nil || !strings.Contains(question, "turn network.policy off") {
		t.Errorf("with --prune: %q, %v", question, err)
	}
	if lines := strings.Join(p.lossLines(), "\n"); !strings.Contains(lines, "needs --prune") {
		t.Errorf("the plan ends with %q", lines)
	}
}
