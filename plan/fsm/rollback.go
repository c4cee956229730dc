package fsm

import (
	"fmt"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// LastWorking holds a host's disruptive steps as they last worked, and the core of the image that they worked with.
type LastWorking struct {
	Core  string      `json:"core,omitempty"`
	Steps []plan.Step `json:"steps,omitempty"`
}

// Rollback records that a host's components failed on the spec's settings. Its plan goes back to those in its
// slot's Before, and no other host begins to change, until the settings change or the operator resumes.
type Rollback struct {
	Cause plan.Failure `json:"cause"`
	// Generation is the first whose plan for the host has the old settings.
	Generation uint64 `json:"generation"`
}

// RollBack begins a host's rollback.
type RollBack struct {
	HostID string       `json:"hostID"`
	Cause  plan.Failure `json:"cause"`
	// Seen is the generation from which this was decided.
	Seen uint64 `json:"seen"`
}

// apply starts a generation, so that the host takes the way back as a change that it must prove, and not as a repair.
func (c RollBack) apply(s State) (State, error) {
	if c.Seen != s.Stamp.Generation {
		return s, fmt.Errorf("%w: the rollback is for generation %d", ErrStale, c.Seen)
	}
	s = s.withSpec(s.Spec)
	s.Rollbacks = values.With(s.Rollbacks, c.HostID, Rollback{Cause: c.Cause, Generation: s.Stamp.Generation})
	return s, nil
}
