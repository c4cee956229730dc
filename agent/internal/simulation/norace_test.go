//go:build !race

package simulation

import (
	"slices"
	"testing"
)

const defaultSchedules = fullSchedules

func TestAMissingSafetyRuleIsCaught(t *testing.T) {
	for _, c := range []struct {
		flaw   flaw
		breaks invariant
	}{
		{skipsRemovalCheck, quorumKept},
		{skipsPromotionCheck, quorumKept},
		{skipsDetachCheck, quorumKept},
		{ignoresGeneration, noStaleSpec},
		{ignoresReportOnly, withinBudget},
		{forgetsSlots, withinBudget},
		{dropsStoredPlan, noStalePlan},
		{forgetsHadData, noWriteLost},
		{ignoresPause, withinBudget},
	} {
		t.Run(string(c.flaw), func(t *testing.T) {
			t.Parallel()
			var others []invariant
			for seed := range uint64(fullSchedules) {
				w := newWorld(seed, c.flaw)
				v := attempt(w.storm)
				if v.broken == c.breaks {
					t.Logf("seed %d: %s", seed, v.detail)
					return
				}
				if v.broken != "" && !slices.Contains(others, v.broken) {
					others = append(others, v.broken)
				}
			}
			t.Fatalf("no schedule broke %q; they broke %q", c.breaks, others)
		})
	}
}
