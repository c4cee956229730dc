package simulation

import (
	"github.com/sealer-seed/sealer/plan"
)

// flaw is a safety rule that the simulated leader or host leaves out. Product code has no such switch.
type flaw string

const (
	sound               flaw = ""
	skipsRemovalCheck   flaw = "the leader skips MayRemoveEtcdMember"
	skipsPromotionCheck flaw = "the leader skips MayPromoteEtcdMember"
	skipsDetachCheck    flaw = "the leader skips MayDetachEtcdMember"
	ignoresGeneration   flaw = "the leader ignores the generation that was seen"
	ignoresReportOnly   flaw = "the leader ignores autoRepair"
	forgetsSlots        flaw = "the leader forgets who holds the slot"
	dropsStoredPlan     flaw = "a host drops its stored plan"
	forgetsHadData      flaw = "a host forgets that etcd had data"
	ignoresPause        flaw = "a host ignores its pause"
)

// misread is the state as a flawed leader shows it to the planner.
func (t *tenure) misread(s plan.State) plan.State {
	switch t.world.flaw {
	case ignoresReportOnly:
		s.Spec.ReportOnly = false
	case forgetsSlots:
		if t.world.chance(20) {
			s.Turns = nil
		}
	}
	return s
}
