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

const gaveUpReplacing = "gave up: its member was replaced three times within an hour; check its disk, then run `sealer-seed resume`"

const noQuorum = "too few other masters serve for etcd to have its quorum; bring them back or, if they are lost for good, run `sealer-seed recover`"

// seatChange begins an operation on etcd's membership: a member that is corrupt, or says it has
// lost its data, leaves, or else a later master gets a seat. Silence begins neither.
func (s State) seatChange(o Observed) (SetSeat, bool) {
	if !s.APIOpen || s.Paused {
		return SetSeat{}, false
	}
	if change, ok := s.corruptSeatChange(o); ok {
		return change, true
	}
	for _, h := range s.Spec.stayingMasters() {
		if s.lostEtcd(h, o) && s.whyNotReplace(h, o) == "" {
			return SetSeat{HostID: h.ID, Seat: s.Seats[h.ID].replaced(o.Now)}, true
		}
	}
	for _, h := range s.EtcdVoters() {
		if seat := s.Seats[h.ID]; s.joinsWithStaleMembers(h, o) {
			seat.InitialCluster = InitialCluster(s.EtcdVoters())
			return SetSeat{HostID: h.ID, Seat: seat}, true
		}
	}
	for _, h := range s.Spec.stayingMasters() {
		if _, seated := s.Seats[h.ID]; !seated && o.Raft[h.ID] && o.finished(h.ID, ServeAPIProxy) && s.othersServe(h, o) && s.masterSlotFree(h, o) {
			return SetSeat{HostID: h.ID, Seat: Seat{Status: SeatReserved}}, true
		}
	}
	return SetSeat{}, false
}

// joinsWithStaleMembers finds a late founder that etcd turns away, as another founder has
// left since. Until it is in, etcd takes no new member.
func (s State) joinsWithStaleMembers(h Host, o Observed) bool {
	for _, seat := range s.Seats {
		if seat.Status == SeatLeaving || seat.Status == SeatLearner {
			return false
		}
	}
	r, _ := o.report(h.ID)
	return r.AppliedGeneration == 0 && !r.EtcdLost && r.Failure != nil && r.Failure.Step == string(WriteControlPlane) &&
		s.Seats[h.ID].InitialCluster != InitialCluster(s.EtcdVoters())
}

// lostEtcd believes a report only about the member that the seat has now.
func (s State) lostEtcd(h Host, o Observed) bool {
	report, _ := o.report(h.ID)
	held, seat := s.Plans[h.ID], s.Seats[h.ID]
	step, planned := held.Step(WriteControlPlane)
	return report.EtcdLost && report.Stamp == held.Stamp && seat.running() && planned && step.Etcd.Incarnation == seat.Incarnation
}

// whyNotReplace says what stands against replacing a member that has lost its data.
func (s State) whyNotReplace(h Host, o Observed) string {
	voters, serving := 0, 0
	for id, seat := range s.Seats {
		if id != h.ID && seat.Status == SeatVoter {
			// A master that did not serve when it was told to stop may still vote, and cannot leave before this
			// member has. No report will say, so etcd's own health decides on the removal.
			_, heard := o.report(id)
			if voters++; s.upholdsEtcd(id, o) || heard && s.Turns[id].Stage == Detaching {
				serving++
			}
		}
	}
	// Were a learner to wait for the slot of a seat that waits for the learner, neither would move.
	// The same goes for a reserved seat, since etcd adds no member beside a dead one.
	slotFree := s.Seats[h.ID].Status == SeatLearner || s.masterSlotFree(h, o, SeatReserved)
	quorum := Majority(voters + 1)
	if s.Seats[h.ID].Status == SeatLearner {
		quorum = Majority(voters)
	}
	switch reason := s.whyNotRepair(h, o, s.census(o)); {
	case serving == 0 || serving < voters && serving < quorum:
		return noQuorum
	case reason != "":
		return reason
	case len(s.Seats[h.ID].recentReplacements(o.Now)) >= maxTries:
		return gaveUpReplacing
	case !slotFree:
		return "another master is being changed"
	}
	return ""
}

func (s Seat) recentReplacements(now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(s.Replaced), func(t time.Time) bool { return now.Sub(t) > replacementWindow })
}

// seatTasks changes one member at a time. A learner goes first, since it starts
// with a fixed list of members; then leavers, since etcd adds none beside a dead one.
func (s State) seatTasks(o Observed) []Task {
	for _, stage := range []struct {
		status SeatStatus
		task   TaskKind
		ready  func(Host) bool
	}{
		{SeatLearner, PromoteEtcdMember, func(h Host) bool { return o.finished(h.ID, WriteControlPlane) }},
		{SeatLeaving, RemoveEtcdMember, func(Host) bool { return true }},
		{SeatReserved, AddEtcdLearner, func(h Host) bool { return o.converged(s.Plans[h.ID]) && o.Raft[h.ID] }},
	} {
		hosts := slices.DeleteFunc(s.Spec.stayingMasters(), func(h Host) bool { return s.Seats[h.ID].Status != stage.status })
		if len(hosts) == 0 {
			continue
		}
		var tasks []Task
		for _, h := range hosts {
			if report, _ := o.report(h.ID); !s.Paused && !report.Paused && stage.ready(h) {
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

// upholdsEtcd is serves, but also true of a master that has stopped only its API server, to leave.
func (s State) upholdsEtcd(id string, o Observed) bool {
	if turn := s.Turns[id]; turn.Stage.final() {
		_, heard := o.report(id)
		return heard && turn.Stage == Detaching && turn.Sound
	}
	return o.serves(id)
}

func (s State) othersServe(h Host, o Observed) bool {
	return !slices.ContainsFunc(s.Spec.Masters(), func(other Host) bool {
		return other.ID != h.ID && s.Seats[other.ID].running() && !s.upholdsEtcd(other.ID, o)
	})
}

// masterSlotFree reports whether no other master is being changed, repaired or seated.
// Seats with a harmless status do not count, nor do masters that leave, who wait for all others.
func (s State) masterSlotFree(h Host, o Observed, harmless ...SeatStatus) bool {
	return !slices.ContainsFunc(s.Spec.stayingMasters(), func(other Host) bool {
		seat, seated := s.Seats[other.ID]
		moving := seated && seat.Status != SeatVoter && !slices.Contains(harmless, seat.Status)
		// The turn of a master with no member cannot end before it has one, which may need this slot.
		changing := s.Turns[other.ID].Stage == Changing && seat.running()
		return other.ID != h.ID && (moving || changing || s.Repairs[other.ID].underWay(o.Now))
	})
}
