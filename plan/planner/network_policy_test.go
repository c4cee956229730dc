package planner

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestNetworkPolicyComesAndGoesWithNoDisruption(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	for _, on := range []bool{true, false} {
		before := c.s
		c.edit(func(s *plan.Spec) { s.Network.Policy = on })
		review, err := ReviewSpec(before.Spec, c.s.Spec, Versions(before))
		want(t, "the error of the review", err, nil)
		want(t, "whether it disrupts", review.Disrupts, false)
		c.run()
		_, planned := c.s.Plans["w1"].Step(plan.EnforcePolicy)
		_, granted := c.s.Addons["network.policy"]
		want(t, "the step and the addon", [2]bool{planned, granted}, [2]bool{on, on})
	}
}
