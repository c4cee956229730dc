package plan

import "slices"

// SetPausedWorkers replaces State.PausedWorkers.
type SetPausedWorkers struct {
	IDs []string `json:"ids,omitempty"`
}

// PauseChange records the workers' pauses. One that is paused and then turned off cannot tell the next leader itself.
func (s State) PauseChange(o Observed) (_ Change, due bool) {
	var ids []string
	for _, h := range s.Spec.Hosts {
		if h.Role == Worker && s.pausedWhenLastHeard(h, o) {
			ids = append(ids, h.ID)
		}
	}
	return Change{SetPausedWorkers: &SetPausedWorkers{IDs: ids}}, !slices.Equal(ids, s.PausedWorkers)
}

func (s State) pausedWhenLastHeard(h Host, o Observed) bool {
	if last, heard := o.Reports[h.ID]; heard {
		return last.Report.Paused
	}
	return slices.Contains(s.PausedWorkers, h.ID)
}
