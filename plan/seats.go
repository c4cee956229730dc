package plan

import (
	"slices"
	"time"
)

// Seat is a master's membership of etcd.
type Seat struct {
	Status SeatStatus `json:"status"`
	// MemberID is etcd's ID for the member; zero until etcd has told it.
	MemberID uint64 `json:"memberID,omitempty"`
	// InitialCluster is the member list with which this member first starts.
	InitialCluster string `json:"initialCluster,omitempty"`
	// Incarnation counts the members that this seat had before.
	Incarnation uint64 `json:"incarnation,omitempty"`
	// Replaced holds the times of its recent automatic replacements.
	Replaced []time.Time `json:"replaced,omitempty"`
}

// Vacated is the seat once its member has left etcd: reserved for the next one.
func (s Seat) Vacated() Seat {
	return Seat{Status: SeatReserved, Incarnation: s.Incarnation + 1, Replaced: s.Replaced}
}

// replaced is the seat of a member that the leader has chosen to replace.
func (s Seat) replaced(now time.Time) Seat {
	s.Status, s.Replaced = SeatLeaving, append(s.recentReplacements(now), now)
	return s
}

// running reports whether the seat has a member that is meant to run.
func (s Seat) running() bool { return s.Status == SeatVoter || s.Status == SeatLearner }

// SeatStatus is how far a master has come in joining etcd.
type SeatStatus string

// A founder starts as a voter, and a later master as reserved. A member whose data
// is lost leaves, and its seat is then reserved again.
const (
	SeatLeaving  SeatStatus = "leaving"
	SeatReserved SeatStatus = "reserved"
	SeatLearner  SeatStatus = "learner"
	SeatVoter    SeatStatus = "voter"
)

// replacementWindow is the span in which a member is replaced at most maxTries times.
const replacementWindow = time.Hour

// seatChange begins an operation on etcd's membership: a member that is corrupt, or says it has
// lost its data, leaves, or else a later master gets a seat. Silence begins neither.
func (r *rollout) seatChange() (SetSeat, bool) {
	if !r.APIOpen || r.Paused {
		return SetSeat{}, false
	}
	if change, ok := r.corruptSeatChange(); ok {
		return change, true
	}
	for _, h := range r.Spec.stayingMasters() {
		if r.lostEtcd(h) && r.admit(replaceLostMember, h) {
			return SetSeat{HostID: h.ID, Seat: r.Seats[h.ID].replaced(r.o.Now)}, true
		}
	}
	for _, h := range r.EtcdVoters() {
		if seat := r.Seats[h.ID]; r.joinsWithStaleMembers(h) {
			seat.InitialCluster = InitialCluster(r.EtcdVoters())
			return SetSeat{HostID: h.ID, Seat: seat}, true
		}
	}
	for _, h := range r.Spec.stayingMasters() {
		_, hasMember := r.Seats[h.ID]
		readyToJoin := r.o.Raft[h.ID] && r.o.finished(h.ID, ServeAPIProxy)
		if !hasMember && readyToJoin && r.admit(addEtcdMember, h) {
			return SetSeat{HostID: h.ID, Seat: Seat{Status: SeatReserved}}, true
		}
	}
	return SetSeat{}, false
}

// joinsWithStaleMembers finds a late founder that etcd turns away, as another founder has
// left since. Until it is in, etcd takes no new member.
func (r *rollout) joinsWithStaleMembers(h Host) bool {
	for _, seat := range r.Seats {
		if seat.Status == SeatLeaving || seat.Status == SeatLearner {
			return false
		}
	}
	report, _ := r.o.report(h.ID)
	failsToStart := report.Failure != nil && report.Failure.Step == string(WriteControlPlane) && !report.EtcdLost
	return report.AppliedGeneration == 0 && failsToStart && r.Seats[h.ID].InitialCluster != InitialCluster(r.EtcdVoters())
}

// lostEtcd believes a report only about the member that the seat has now.
func (r *rollout) lostEtcd(h Host) bool {
	report, _ := r.o.report(h.ID)
	held, seat := r.Plans[h.ID], r.Seats[h.ID]
	step, planned := held.Step(WriteControlPlane)
	return report.EtcdLost && report.Stamp == held.Stamp && seat.running() && planned && step.Etcd.Incarnation == seat.Incarnation
}

func (s Seat) recentReplacements(now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(s.Replaced), func(t time.Time) bool { return now.Sub(t) > replacementWindow })
}

// seatTasks changes one member at a time. A learner goes first, since it starts
// with a fixed list of members; then leavers, since etcd adds none beside a dead one.
func (r *rollout) seatTasks() []Task {
	for _, stage := range []struct {
		status SeatStatus
		task   TaskKind
		ready  func(Host) bool
	}{
		{SeatLearner, PromoteEtcdMember, func(h Host) bool { return r.o.finished(h.ID, WriteControlPlane) }},
		{SeatLeaving, RemoveEtcdMember, func(Host) bool { return true }},
		{SeatReserved, AddEtcdLearner, func(h Host) bool { return r.o.converged(r.Plans[h.ID]) && r.o.Raft[h.ID] }},
	} {
		hosts := slices.DeleteFunc(r.Spec.stayingMasters(), func(h Host) bool { return r.Seats[h.ID].Status != stage.status })
		if len(hosts) == 0 {
			continue
		}
		var tasks []Task
		for _, h := range hosts {
			if !r.paused(h) && stage.ready(h) {
				tasks = append(tasks, Task{Kind: stage.task, Host: h})
			}
		}
		return tasks
	}
	return nil
}

// EtcdVoters lists the masters whose members vote, less any that is leaving.
func (s State) EtcdVoters() []Host {
	return slices.DeleteFunc(s.Spec.Masters(), func(h Host) bool { return s.Seats[h.ID].Status != SeatVoter })
}
