//go:build !race

package simulation

import (
	"slices"
	"testing"
)

const defaultSchedules, replayedSchedules = fullSchedules, 5

type flawCase struct {
	flaw   flaw
	breaks invariant
	// among names the events that are drawn, since all of them would seldom show the flaw.
	among []string
}

func (c flawCase) run(w *world) {
	w.stormOf(c.among)
	// Only these show after the faults have stopped.
	if c.breaks == converges || c.breaks == badChangeUndone {
		w.settle()
	}
}

func (c flawCase) search(t *testing.T, r *releases) {
	var others []invariant
	for seed := range numberFromEnv(t, countVariable, fullSchedules) {
		v := simulate(t, r, schedule{seed: seed, flaw: c.flaw}, c.run).violation
		if v.broken == c.breaks {
			t.Logf("seed %d: %s", seed, v.detail)
			v = simulate(t, r, schedule{seed: seed}, c.run).violation
			if v.broken != "" {
				t.Errorf("even without the flaw, seed %d broke %q: %s", seed, v.broken, v.detail)
			}
			return
		}
		if v.broken != "" && !slices.Contains(others, v.broken) {
			others = append(others, v.broken)
		}
	}
	t.Fatalf("no schedule broke %q; they broke %q", c.breaks, others)
}

func TestAMissingSafetyRuleIsCaught(t *testing.T) {
	r := newReleases(t)
	for _, c := range []flawCase{
		{skipsRemovalCheck, quorumKept, []string{"re-image", "replace", "lose etcd data", "power off", "power on"}},
		{skipsPromotionCheck, quorumKept, []string{"add master", "power off", "power on"}},
		{skipsDetachCheck, quorumKept, []string{"remove host", "lose etcd data", "power off"}},
		{ignoresGeneration, noStaleSpec, []string{"certSANS", "stale apply"}},
		{ignoresReportOnly, withinBudget, []string{"autoRepair", "sicken", "drift"}},
		{forgetsSlots, withinBudget, []string{"certSANS", "upgrade"}},
		{dropsStoredPlan, noStalePlan, []string{"kill", "certSANS", "labels"}},
		{forgetsHadData, noWriteLost, []string{"lose etcd data"}},
		{ignoresPause, withinBudget, []string{"pause here", "drift"}},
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
			c.search(t, r)
		})
	}
}
