package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// The leader's part in a cloud. What it is about to make or delete is committed first, so the next leader finishes the work.

// RecruitLifetime is how long an instance has to enrol. Its token ends with it, and so does an instance that has not enrolled.
const RecruitLifetime = 20 * time.Minute

// Recruit is a worker that the leader has decided to make.
type Recruit struct {
	Expires time.Time `json:"expires"`
	// Key is a digest of the agent that has used its token.
	Key string `json:"key,omitempty"`
}

// SetRecruit records a recruit or, with the zero Recruit, ends it. One that is no host by then is retired.
type SetRecruit struct {
	Name    string  `json:"name"`
	Recruit Recruit `json:"recruit"`
}

func (s State) setRecruit(c SetRecruit) (State, error) {
	held, known := s.Recruits[c.Name]
	switch {
	case c.Recruit.Expires.IsZero():
		if s.Recruits = values.WithoutKey(s.Recruits, c.Name); known && !s.Spec.HasAddress(c.Name) {
			s.Retired = append(slices.Clone(s.Retired), c.Name)
		}
	case c.Recruit.Key != "" && (!known || held.Key != "" && held.Key != c.Recruit.Key):
		return s, fmt.Errorf("%w: the token of %s is used, or has ended", ErrStale, c.Name)
	default:
		s.Recruits = values.With(s.Recruits, c.Name, c.Recruit)
	}
	return s, nil
}

// WithHost is the leader's own change of one host, or its addition.
func (s State) WithHost(h plan.Host) Change {
	spec := s.Spec
	spec.Hosts = append(slices.DeleteFunc(slices.Clone(spec.Hosts), func(other plan.Host) bool { return other.ID == h.ID }), h)
	plan.SortHosts(spec.Hosts)
	change := s.Propose(spec)
	change.Automatic = s.Automatic
	return Change{SetSpec: &change}
}

// SetPausedWorkers replaces State.PausedWorkers.
type SetPausedWorkers struct {
	IDs []string `json:"ids,omitempty"`
}

// InstanceIsGone is the change that lets a retiring worker's Node be deleted.
func (s State) InstanceIsGone(hostID string) Change {
	change := s.Advance(hostID, s.Turns[hostID].Stage)
	change.SetTurn.Turn.InstanceGone = true
	return change
}
