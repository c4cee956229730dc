package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// PauseChange records the workers' pauses. One that is paused and then turned off cannot tell the next leader itself.
func PauseChange(state fsm.State, o Observed) (_ fsm.Change, due bool) {
	s := cluster{state}
	var ids []string
	for _, h := range s.Spec.Hosts {
		if h.Role == plan.Worker && s.pausedAtLastReport(h, o) {
			ids = append(ids, h.ID)
		}
	}
	return fsm.SetPausedWorkers{IDs: ids}, !slices.Equal(ids, s.PausedWorkers)
}

func (s cluster) pausedAtLastReport(h plan.Host, o Observed) bool {
	if last, reported := o.Reports[h.ID]; reported {
		return last.Report.Paused
	}
	return slices.Contains(s.PausedWorkers, h.ID)
}
