package fsm

import (
	"fmt"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// SetPlans gives hosts their next plans.
type SetPlans []plan.Plan

func (plans SetPlans) apply(s State) (State, error) {
	next := s
	next.Stamp.Revision++
	next.Plans = values.Merged(s.Plans)
	for _, p := range plans {
		if p.Stamp.Generation != s.Stamp.Generation {
			return s, fmt.Errorf("%w: the plan is for generation %d", ErrStale, p.Stamp.Generation)
		}
		p.Stamp = next.Stamp
		next.Plans[p.Host.ID] = p
	}
	return next, nil
}

// FinishTask records that a task ran with the input that has this digest.
type FinishTask struct {
	Kind   plan.TaskKind `json:"kind"`
	Digest string        `json:"digest"`
}

func (c FinishTask) apply(s State) (State, error) {
	s.Done = values.With(s.Done, c.Kind, c.Digest)
	return s, nil
}

// SetLabels records what a LabelNode task has set. It is kept here and not on the Node, which its own host may edit.
type SetLabels struct {
	HostID          string               `json:"hostID"`
	LabelsAndTaints plan.LabelsAndTaints `json:"marks"`
}

func (c SetLabels) apply(s State) (State, error) {
	s.Labelled = values.With(s.Labelled, c.HostID, c.LabelsAndTaints)
	return s, nil
}
