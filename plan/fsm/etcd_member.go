package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// EtcdMember is a master's membership of etcd.
type EtcdMember struct {
	Status MemberStatus `json:"status"`
	// MemberID is etcd's ID for the member; zero until etcd has told it.
	MemberID uint64 `json:"memberID,omitempty"`
	// InitialCluster is the member list with which this member first starts.
	InitialCluster string `json:"initialCluster,omitempty"`
	// Incarnation counts the members that this master had before.
	Incarnation uint64 `json:"incarnation,omitempty"`
	// Replaced holds the times of its recent automatic replacements.
	Replaced []time.Time `json:"replaced,omitempty"`
}

// Vacated is the record once its member has left etcd: reserved for the next one.
func (s EtcdMember) Vacated() EtcdMember {
	return EtcdMember{Status: MemberReserved, Incarnation: s.Incarnation + 1, Replaced: s.Replaced}
}

// LeavingAt is the record of a member that the leader has chosen to replace.
func (s EtcdMember) LeavingAt(now time.Time) EtcdMember {
	s.Status, s.Replaced = MemberLeaving, append(s.RecentReplacements(now), now)
	return s
}

// Running reports whether the member is meant to run.
func (s EtcdMember) Running() bool { return s.Status == MemberVoter || s.Status == MemberLearner }

// MemberStatus is how far a master has come in joining etcd.
type MemberStatus string

// An initial member starts as a voter, and a later master as reserved. A member whose data
// is lost leaves, and is then reserved again.
const (
	MemberLeaving  MemberStatus = "leaving"
	MemberReserved MemberStatus = "reserved"
	MemberLearner  MemberStatus = "learner"
	MemberVoter    MemberStatus = "voter"
)

// ReplacementWindow is the span in which a member is replaced at most MaxTries times.
const ReplacementWindow = time.Hour

// RecentReplacements lists those within ReplacementWindow.
func (s EtcdMember) RecentReplacements(now time.Time) []time.Time {
	return lists.Filter(s.Replaced, func(t time.Time) bool { return now.Sub(t) <= ReplacementWindow })
}

// EtcdVoters lists the masters whose members vote, less any that is leaving.
func (s State) EtcdVoters() []plan.Host {
	return slices.DeleteFunc(s.Spec.Masters(), func(h plan.Host) bool { return s.EtcdMembers[h.ID].Status != MemberVoter })
}

// SetEtcdMember advances one master's membership of etcd.
type SetEtcdMember struct {
	HostID string     `json:"hostID"`
	Member EtcdMember `json:"seat"`
}

func (c SetEtcdMember) apply(s State) (State, error) {
	if _, member := s.Spec.Host(c.HostID); !member {
		return s, fmt.Errorf("%w: agent %s was replaced", ErrStale, c.HostID)
	}
	if c.Member.Incarnation < s.EtcdMembers[c.HostID].Incarnation {
		return s, fmt.Errorf("%w: agent %s has a later etcd member", ErrStale, c.HostID)
	}
	s.EtcdMembers = values.With(s.EtcdMembers, c.HostID, c.Member)
	return s, nil
}

// StayingEtcdVoters also leaves out the member of a master that is being detached, which would not live to answer.
func (s State) StayingEtcdVoters() []plan.Host {
	return slices.DeleteFunc(s.EtcdVoters(), func(h plan.Host) bool { return s.Slots[h.ID].Stage == Detaching })
}
