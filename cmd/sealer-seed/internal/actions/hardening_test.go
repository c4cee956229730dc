package actions

import (
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
)

func TestAnOlderClusterIsHardenedByAnApplyThatUpgradesNoAgents(t *testing.T) {
	s := running(t, 2, "m1", "w1")
	s.with(func() { s.state.Spec.Hardened = false })
	for _, step := range []struct{ upgradeAgents, hardened bool }{{true, false}, {false, true}, {true, true}} {
		f := s.open("m1", "w1")
		in, err := openInputs(t.Context(), f)
		fleettest.WantError(t, "open", err, "")
		hosts, err := f.Find(t.Context())
		fleettest.WantError(t, "find", err, "")
		options := proposeOptions{ApplyOptions: ApplyOptions{UpgradeAgents: step.upgradeAgents}, obtain: in.finder.Obtain}
		p, err := in.propose(t.Context(), hosts, options)
		in.close()
		f.Close()
		if err != nil || p.next.Hardened != step.hardened {
			t.Fatalf("%+v gives %t and %v", step, p.next.Hardened, err)
		}
		s.with(func() { s.state.Spec.Hardened = p.next.Hardened })
	}
}
