package plan

import (
	"cmp"
	"fmt"
	"slices"
)

// While etcd's CORRUPT alarm is raised, every member refuses writes, but etcd still commits changes of its members.
// The alarm need not name the corrupt one: the periodic check names whoever differs from etcd's leader, which
// may be the corrupt one itself. So the members' hashes decide. With no writes, those of sound members are equal.

// EtcdCorruption is what the leader has heard from etcd while that alarm is raised.
type EtcdCorruption struct {
	// Named holds the agent IDs of the voters that an alarm names.
	Named []string
	// Hashes has, by agent ID, the revisions and the hash of each voter that gave them.
	Hashes map[string]string
}

// agreeing lists the voters with the hash of a majority. It is empty if there is none.
func (c EtcdCorruption) agreeing(voters []Host) []Host {
	for _, one := range voters {
		same := slices.DeleteFunc(slices.Clone(voters), func(h Host) bool { return c.Hashes[h.ID] != c.Hashes[one.ID] })
		if c.Hashes[one.ID] != "" && len(same) >= Majority(len(voters)) {
			return same
		}
	}
	return nil
}

func (s State) hasSeat(statuses ...SeatStatus) bool {
	return slices.ContainsFunc(s.Spec.Masters(), func(h Host) bool { return slices.Contains(statuses, s.Seats[h.ID].Status) })
}

// corruptMember finds a voter whose data differs from a majority's.
func (s State) corruptMember(c EtcdCorruption) (Host, bool) {
	voters := s.EtcdVoters()
	sound := c.agreeing(voters)
	if len(sound) == 0 {
		return Host{}, false
	}
	i := slices.IndexFunc(voters, func(h Host) bool { return c.Hashes[h.ID] != "" && c.Hashes[h.ID] != c.Hashes[sound[0].ID] })
	// If all agree and none has been replaced, they differed in history that is compacted by now. Only the alarm tells where.
	if len(sound) == len(voters) && len(voters) >= 3 && !s.hasSeat(SeatReserved, SeatLearner) {
		i = slices.IndexFunc(voters, func(h Host) bool { return slices.Contains(c.Named, h.ID) })
	}
	if i < 0 {
		return Host{}, false
	}
	return voters[i], true
}

// MayClearCorruption reports whether the voters that are left all have the same data.
// One alone proves nothing, so it counts only if the alarm is of another.
func (s State) MayClearCorruption(c EtcdCorruption) bool {
	voters := s.EtcdVoters()
	_, corrupt := s.corruptMember(c)
	return !corrupt && !s.hasSeat(SeatLeaving) && len(c.agreeing(voters)) == len(voters) && (len(voters) > 1 || len(voters) == 1 && len(c.Named) == 0)
}

// corruptionObstacle says what stands against replacing the corrupt member, if there is one, and clearing the alarm.
func (r *rollout) corruptionObstacle() obstacle {
	h, _ := r.corruptMember(*r.o.Etcd.Corruption)
	return r.obstacleTo(replaceCorruptMember, h)
}

// corruptSeatChange has one corrupt member at a time leave. Its host then sets the data aside, and joins again.
func (r *rollout) corruptSeatChange() (SetSeat, bool) {
	if r.o.Etcd.Corruption == nil || r.hasSeat(SeatLeaving) || r.corruptionObstacle() != noObstacle {
		return SetSeat{}, false
	}
	h, corrupt := r.corruptMember(*r.o.Etcd.Corruption)
	return SetSeat{HostID: h.ID, Seat: r.Seats[h.ID].replaced(r.o.Now)}, corrupt && !h.leaves()
}

// corruptionTasks need no API server, and go before all that do.
func (r *rollout) corruptionTasks() (tasks []Task) {
	if r.o.Etcd.Corruption == nil || r.corruptionObstacle() != noObstacle {
		return nil
	}
	if r.MayClearCorruption(*r.o.Etcd.Corruption) {
		return []Task{{Kind: ClearCorruptAlarm}}
	}
	for _, h := range r.Spec.stayingMasters() {
		if r.Seats[h.ID].Status == SeatLeaving {
			tasks = append(tasks, Task{Kind: RemoveEtcdMember, Host: h})
		}
	}
	return tasks
}

func (r *rollout) corruptionFailure() *Failure {
	c := *r.o.Etcd.Corruption
	failure := &Failure{Step: "etcd", Message: "etcd refuses writes, as it has raised its CORRUPT alarm"}
	switch h, corrupt := r.corruptMember(c); {
	case corrupt && !h.leaves():
		failure.Message += fmt.Sprintf(": the data of %s is corrupt", h.Address)
		failure.Remedy = cmp.Or(string(r.corruptionObstacle()), "the leader replaces that member, and then clears the alarm")
	case r.hasSeat(SeatLeaving) || r.MayClearCorruption(c):
		failure.Remedy = cmp.Or(string(r.corruptionObstacle()), "the leader clears the alarm once the corrupt member has left")
	case len(c.Hashes) < len(r.EtcdVoters()):
		failure.Message += ", and not every member answers with the hash of its data"
		failure.Remedy = "bring every master back, or restore a backup with `sealer-seed restore`"
	default:
		failure.Message += ", and no majority of other members shows which data is sound"
		failure.Remedy = "restore a backup with `sealer-seed restore`"
	}
	return failure
}
