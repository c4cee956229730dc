package planner

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

func TestPinningAnAgentsKeyChangesNoStep(t *testing.T) {
	c := installed(t, testSpec(3, 2))
	c.run()
	steps := func() (all string) {
		for _, h := range c.s.Spec.Hosts {
			all += string(values.Encode(c.s.Plans[h.ID].Steps))
		}
		return all
	}
	before := steps()
	c.edit(func(s *plan.Spec) {
		for i := range s.Hosts {
			s.Hosts[i].KeyID = "key"
		}
	})
	want(t, "the work", c.run(), "")
	want(t, "the steps", steps(), before)
}
