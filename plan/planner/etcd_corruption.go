package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// agreeing lists the voters with the hash of a majority. It is empty if there is none.
func agreeing(c plan.EtcdCorruption, voters []plan.Host) []plan.Host {
	for _, one := range voters {
		same := lists.Filter(voters, func(h plan.Host) bool { return c.Hashes[h.ID] == c.Hashes[one.ID] })
		if c.Hashes[one.ID] != "" && len(same) >= plan.Majority(len(voters)) {
			return same
		}
	}
	return nil
}

func (s cluster) hasMember(statuses ...fsm.MemberStatus) bool {
	return slices.ContainsFunc(s.Spec.Masters(), func(h plan.Host) bool { return slices.Contains(statuses, s.EtcdMembers[h.ID].Status) })
}

// corruptMember finds a voter whose data differs from a majority's.
func (s cluster) corruptMember(c plan.EtcdCorruption) (plan.Host, bool) {
	voters := s.EtcdVoters()
	agreeing := agreeing(c, voters)
	if len(agreeing) == 0 {
		return plan.Host{}, false
	}
	// If all agree and none has been replaced, they differed in history that is compacted by now. Only the alarm tells where.
	if len(agreeing) == len(voters) && len(voters) >= 3 && !s.hasMember(fsm.MemberReserved, fsm.MemberLearner) {
		return lists.Find(voters, func(h plan.Host) bool { return slices.Contains(c.Named, h.ID) })
	}
	return lists.Find(voters, func(h plan.Host) bool { return c.Hashes[h.ID] != "" && c.Hashes[h.ID] != c.Hashes[agreeing[0].ID] })
}

// MayClearCorruption reports whether the voters that are left all have the same data.
// One alone proves nothing, so it counts only if the alarm is of another.
func MayClearCorruption(state fsm.State, c plan.EtcdCorruption) bool {
	s := cluster{state}
	voters := s.EtcdVoters()
	_, corrupt := s.corruptMember(c)
	return !corrupt && !s.hasMember(fsm.MemberLeaving) && len(agreeing(c, voters)) == len(voters) &&
		(len(voters) > 1 || (len(voters) == 1 && len(c.Named) == 0))
}

// corruptionObstacle says what stands against replacing the corrupt member, if there is one, and clearing the alarm.
func (r *view) corruptionObstacle() obstacle {
	h, _ := r.corruptMember(*r.o.Etcd.Corruption)
	return r.obstacleTo(replaceCorruptMember, h)
}

// corruptMemberChange has one corrupt member at a time leave. Its host then sets the data aside, and joins again.
func (r *view) corruptMemberChange() fsm.Change {
	if r.o.Etcd.Corruption == nil || r.hasMember(fsm.MemberLeaving) || r.corruptionObstacle() != noObstacle {
		return nil
	}
	h, corrupt := r.corruptMember(*r.o.Etcd.Corruption)
	if !corrupt || h.Leaves() {
		return nil
	}
	return fsm.SetEtcdMember{HostID: h.ID, Member: r.EtcdMembers[h.ID].LeavingAt(r.o.Now)}
}

// corruptionTasks need no API server, and go before all that do.
func (r *view) corruptionTasks() (tasks []Task) {
	if r.o.Etcd.Corruption == nil || r.corruptionObstacle() != noObstacle {
		return nil
	}
	if MayClearCorruption(r.State, *r.o.Etcd.Corruption) {
		return []Task{{Kind: plan.ClearCorruptAlarm}}
	}
	for _, h := range r.Spec.StayingMasters() {
		if r.EtcdMembers[h.ID].Status == fsm.MemberLeaving {
			tasks = append(tasks, Task{Kind: plan.RemoveEtcdMember, Host: h})
		}
	}
	return tasks
}

func (r *view) corruptionFailure() *plan.Failure {
	c := *r.o.Etcd.Corruption
	failure := &plan.Failure{Step: "etcd", Message: "etcd refuses writes, as it has raised its CORRUPT alarm"}
	switch h, corrupt := r.corruptMember(c); {
	case corrupt && !h.Leaves():
		failure.Message += fmt.Sprintf(": the data of %s is corrupt", h.Address)
		failure.Remedy = cmp.Or(string(r.corruptionObstacle()), "the leader replaces that member, and then clears the alarm")
	case r.hasMember(fsm.MemberLeaving) || MayClearCorruption(r.State, c):
		failure.Remedy = cmp.Or(string(r.corruptionObstacle()), "the leader clears the alarm once the corrupt member has left")
	case len(c.Hashes) < len(r.EtcdVoters()):
		failure.Message += ", and not every member answers with the hash of its data"
		failure.Remedy = "bring every master back, or restore a backup with `sealer-seed restore`"
	default:
		failure.Message += ", and no majority of other members shows which data is intact"
		failure.Remedy = "restore a backup with `sealer-seed restore`"
	}
	return failure
}
