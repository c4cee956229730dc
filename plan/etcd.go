package plan

import (
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan/lists"
)

// LostQuorumRemedy is the way out for raft and etcd alike.
const LostQuorumRemedy = "bring a majority of the masters back or, if they are lost for good, run `sealer-seed recover`"

// EtcdMemberHealth is one member, as etcd itself lists it.
type EtcdMemberHealth struct {
	ID      uint64
	Learner bool
	// Healthy means that the member answered just now, with no alarm but for lack of space.
	Healthy bool
	// UnderCorruptAlarm means that it would be healthy but for that alarm, which all members report alike.
	UnderCorruptAlarm bool
}

func countVoters(members []EtcdMemberHealth, counts func(EtcdMemberHealth) bool) int {
	return len(lists.Filter(members, func(m EtcdMemberHealth) bool { return !m.Learner && counts(m) }))
}

// MayRemoveEtcdMember allows a removal only if the healthy others are a majority
// both with and without the member, which is not counted even if it still answers.
func MayRemoveEtcdMember(members []EtcdMemberHealth, id uint64) error {
	voters := countVoters(members, func(EtcdMemberHealth) bool { return true })
	healthy := countVoters(members, func(m EtcdMemberHealth) bool { return m.ID != id && (m.Healthy || m.UnderCorruptAlarm) })
	if healthy < Majority(voters) {
		return fmt.Errorf(
			"only %d other of etcd's %d voters are healthy, so none is removed; bring the others back or, if they are lost for good, run `sealer-seed recover`",
			healthy,
			voters,
		)
	}
	return nil
}

// MayDetachEtcdMember allows the removal of a member that may be healthy: the healthy ones must be a majority now, and without it.
func MayDetachEtcdMember(members []EtcdMemberHealth, id uint64) error {
	votersNow := countVoters(members, func(EtcdMemberHealth) bool { return true })
	healthyNow := countVoters(members, func(m EtcdMemberHealth) bool { return m.Healthy })
	votersLeft := countVoters(members, func(m EtcdMemberHealth) bool { return m.ID != id })
	healthyLeft := countVoters(members, func(m EtcdMemberHealth) bool { return m.ID != id && m.Healthy })
	if healthyNow < Majority(votersNow) || healthyLeft < Majority(votersLeft) {
		return fmt.Errorf(
			"only %d of the %d etcd voters that would be left are healthy, so none is removed; bring the others back",
			healthyLeft,
			votersLeft,
		)
	}
	return nil
}

// MayPromoteEtcdMember allows a promotion only if the learner is healthy, and so
// is a majority both of the voters now and of the voters with it.
func MayPromoteEtcdMember(members []EtcdMemberHealth, id uint64) error {
	learnerHealthy := slices.ContainsFunc(members, func(m EtcdMemberHealth) bool { return m.ID == id && m.Healthy })
	voters := countVoters(members, func(m EtcdMemberHealth) bool { return m.ID != id })
	healthy := countVoters(members, func(m EtcdMemberHealth) bool { return m.ID != id && m.Healthy })
	if !learnerHealthy || healthy < Majority(voters) || healthy+1 < Majority(voters+1) {
		return fmt.Errorf("the learner is not healthy yet, or only %d of etcd's %d voters are", healthy, voters)
	}
	return nil
}

// While etcd's CORRUPT alarm is raised, every member refuses writes, but etcd still commits changes of its members.
// The alarm need not name the corrupt one: the periodic check names whoever differs from etcd's leader, which
// may be the corrupt one itself. So the members' hashes decide. With no writes, those of intact members are equal.

// EtcdCorruption is what the leader has heard from etcd while that alarm is raised.
type EtcdCorruption struct {
	// Named holds the agent IDs of the voters that an alarm names.
	Named []string
	// Hashes has, by agent ID, the revisions and the hash of each voter that gave them.
	Hashes map[string]string
}

// The alarms that etcd raises.
const (
	AlarmNoSpace = "NOSPACE"
	AlarmCorrupt = "CORRUPT"
)

// EtcdHealth is what the leader last heard from etcd itself.
type EtcdHealth struct {
	// Unprobed means that this leader has not asked yet.
	Unprobed bool
	// Error is why etcd did not commit a request.
	Error    string
	Revision int64
	// Members holds, by agent ID, the voters that answered.
	Members map[string]EtcdDatabase
	// Corruption is set while that alarm is raised.
	Corruption *EtcdCorruption
}

// EtcdDatabase is one member's, in bytes.
type EtcdDatabase struct {
	Size  int64 `json:"size"`
	InUse int64 `json:"inUse"`
	// Quota is the size at which etcd refuses writes.
	Quota  int64    `json:"quota"`
	Alarms []string `json:"alarms,omitempty"`
}
