package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// The leader's part in a cloud. What it is about to make or delete is committed first, so the next leader finishes the work.

// JoinTimeout is how long an instance has to enrol. Its token ends with it, and so does an instance that has not enrolled.
const JoinTimeout = 20 * time.Minute

// PendingInstance is a worker that the leader has decided to make.
type PendingInstance struct {
	Expires time.Time `json:"expires"`
	// Key is a digest of the agent that has used its token.
	Key string `json:"key,omitempty"`
}

// SetPendingInstance records a pending instance or, with the zero value, forgets it. One that is no host by then is retired.
type SetPendingInstance struct {
	Name            string          `json:"name"`
	PendingInstance PendingInstance `json:"recruit"`
}

func (c SetPendingInstance) apply(s State) (State, error) {
	held, known := s.PendingInstances[c.Name]
	switch {
	case c.PendingInstance.Expires.IsZero():
		s.PendingInstances = values.WithoutKey(s.PendingInstances, c.Name)
		if known && !s.Spec.HasAddress(c.Name) {
			s.Retired = append(slices.Clone(s.Retired), c.Name)
		}
	case c.PendingInstance.Key != "" && (!known || (held.Key != "" && held.Key != c.PendingInstance.Key)):
		return s, fmt.Errorf("%w: the token of %s is used, or has ended", ErrStale, c.Name)
	default:
		s.PendingInstances = values.With(s.PendingInstances, c.Name, c.PendingInstance)
	}
	return s, nil
}

// WithHost is the leader's own change of one host, or its addition.
func (s State) WithHost(h plan.Host) Change {
	spec := s.Spec
	spec.Hosts = append(lists.Filter(spec.Hosts, func(other plan.Host) bool { return other.ID != h.ID }), h)
	plan.SortHosts(spec.Hosts)
	change := s.Propose(spec)
	change.Automatic = s.Automatic
	return change
}

// ForgetRetired names an instance that is deleted.
type ForgetRetired string

func (c ForgetRetired) apply(s State) (State, error) {
	s.Retired = lists.Without(s.Retired, string(c))
	return s, nil
}

// SetPausedWorkers replaces State.PausedWorkers. It is only for a cloud whose leader replaces workers.
type SetPausedWorkers struct {
	IDs []string `json:"ids,omitempty"`
}

func (c SetPausedWorkers) apply(s State) (State, error) {
	s.PausedWorkers = c.IDs
	return s, nil
}

// InstanceIsGone is the change that lets a retiring worker's Node be deleted.
func (s State) InstanceIsGone(hostID string) Change {
	change := s.Advance(hostID, s.Slots[hostID].Stage)
	change.Slot.InstanceGone = true
	return change
}
