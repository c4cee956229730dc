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
		// among names the events that are drawn, where all of them would seldom show the flaw.
		among []string
	}{
		{skipsRemovalCheck, quorumKept, []string{"re-image", "replace", "lose etcd data", "power off", "power on"}},
		{skipsPromotionCheck, quorumKept, []string{"add master", "power off", "power on"}},
		{skipsDetachCheck, quorumKept, []string{"remove host", "lose etcd data", "power off"}},
		{ignoresGeneration, noStaleSpec, nil},
		{ignoresReportOnly, withinBudget, nil},
		{forgetsSlots, withinBudget, nil},
		{dropsStoredPlan, noStalePlan, nil},
		{forgetsHadData, noWriteLost, nil},
		{ignoresPause, withinBudget, nil},
		{skipsMountCheck, waitsForDisk, []string{"boot without disk", "add master"}},
		{trustsKubeletStart, badChangeStops, []string{"kubelet flag", "upgrade"}},
		{skipsProbes, badChangeStops, []string{"API flag"}},
		{ignoresHeartbeat, badChangeStops, []string{"kubelet flag"}},
		{ignoresHostClock, badChangeStops, []string{"kubelet flag", "clock jump", "leader's clock jump"}},
		{ignoresKubelets, badChangeStops, []string{"kubelet flag"}},
		{ignoresOwnNetwork, readyIsTrue, []string{"sicken"}},
		{ignoresEtcd, readyIsTrue, []string{"fill etcd"}},
		{neverRollsBack, badChangeUndone, []string{"kubelet flag"}},
		{neverHalts, badChangeStops, []string{"kubelet flag"}},
		{awaitsAnyTime, converges, []string{"sicken", "leader's clock jump"}},
		{believesClaimedID, noWriteLost, []string{"lie"}},
		{believesClaimedRole, liesGainNothing, []string{"lie", "labels"}},
		{skipsBackup, noWriteLost, []string{"upgrade"}},
		{fixesOnlyInSlot, converges, []string{"API flag", "upgrade"}},
		{rebootstrapsAtOnce, oneCluster, []string{"restore", "kill"}},
	} {
		t.Run(string(c.flaw), func(t *testing.T) {
			t.Parallel()
			var others []invariant
			for seed := range numberFromEnv(t, countVariable, fullSchedules) {
				w := newWorld(seed, c.flaw)
				v := attempt(func() {
					if c.among == nil {
						w.storm()
					} else {
						w.stormOf(c.among)
					}
					// Only these show after the faults have stopped.
					if c.breaks == converges || c.breaks == badChangeUndone {
						w.settle()
					}
				})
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
