package planner

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestAnAppsObjectsAreNoLeftoversBesideANewScript(t *testing.T) {
	for successor, leftovers := range map[string]int{"kubectl apply -f b": 1, "bash install.sh": 0} {
		c := installed(t, testSpec(1, 0))
		c.commit(
			c.s.RecordAddon("app old", fsm.AddonRecord{Objects: []plan.Object{{Kind: "Deployment", Name: "web"}}, OfCommand: true, Digest: "1"}),
		)
		c.edit(func(s *plan.Spec) { s.Launch.Commands = []string{successor} })
		c.decide()
		want(t, "the leftovers beside "+successor, len(c.s.Leftovers), leftovers)
		want(t, "the orphans", len(c.s.Orphans), 0)
	}
}
