package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// etcdMemberChange begins an operation on etcd's membership: a member that is corrupt, or says it has
// lost its data, leaves, or else a later master gets a member. An unreachable master causes neither.
func (r *view) etcdMemberChange() fsm.Change {
	if !r.APIOpen || r.Paused {
		return nil
	}
	if change := r.corruptMemberChange(); change != nil {
		return change
	}
	for _, h := range r.Spec.StayingMasters() {
		if r.lostEtcd(h) && r.admit(replaceLostMember, h) {
			return fsm.SetEtcdMember{HostID: h.ID, Member: r.EtcdMembers[h.ID].LeavingAt(r.o.Now)}
		}
	}
	for _, h := range r.EtcdVoters() {
		if member := r.EtcdMembers[h.ID]; r.joinsWithStaleMembers(h) {
			member.InitialCluster = plan.InitialCluster(r.EtcdVoters())
			return fsm.SetEtcdMember{HostID: h.ID, Member: member}
		}
	}
	for _, h := range r.Spec.StayingMasters() {
		_, hasMember := r.EtcdMembers[h.ID]
		readyToJoin := r.o.Raft[h.ID] && r.o.finished(h.ID, plan.ServeAPIProxy)
		if !hasMember && readyToJoin && r.admit(addEtcdMember, h) {
			return fsm.SetEtcdMember{HostID: h.ID, Member: fsm.EtcdMember{Status: fsm.MemberReserved}}
		}
	}
	return nil
}

// joinsWithStaleMembers finds a late initial member that etcd turns away, as another initial member has
// left since. Until it is in, etcd takes no new member.
func (r *view) joinsWithStaleMembers(h plan.Host) bool {
	if r.hasMember(fsm.MemberLeaving, fsm.MemberLearner) {
		return false
	}
	report := r.o.report(h.ID)
	failsToStart := report.Failure != nil && report.Failure.Step == string(plan.WriteControlPlane) && !report.EtcdLost
	// A restore bootstraps etcd again, with masters that have finished plans before.
	neverJoined := report.AppliedGeneration == 0 || report.AppliedGeneration < r.Restored.Generation
	return neverJoined && failsToStart && r.EtcdMembers[h.ID].InitialCluster != plan.InitialCluster(r.EtcdVoters())
}

// lostEtcd believes a report only about the master's current member.
func (r *view) lostEtcd(h plan.Host) bool {
	report := r.o.report(h.ID)
	held, member := r.Plans[h.ID], r.EtcdMembers[h.ID]
	input, planned := plan.InputOf[plan.ControlPlaneInput](held, plan.WriteControlPlane)
	return report.EtcdLost && report.Stamp == held.Stamp && member.Running() && planned && input.Etcd.Incarnation == member.Incarnation
}

// etcdMemberTasks changes one member at a time. A learner goes first, since it starts
// with a fixed list of members; then leavers, since etcd adds none beside a dead one.
func (r *view) etcdMemberTasks() []Task {
	for _, stage := range []struct {
		status fsm.MemberStatus
		task   plan.TaskKind
		ready  func(plan.Host) bool
	}{
		{fsm.MemberLearner, plan.PromoteEtcdMember, func(h plan.Host) bool { return r.o.finished(h.ID, plan.WriteControlPlane) }},
		{fsm.MemberLeaving, plan.RemoveEtcdMember, func(plan.Host) bool { return true }},
		{fsm.MemberReserved, plan.AddEtcdLearner, func(h plan.Host) bool { return r.o.converged(r.Plans[h.ID]) && r.o.Raft[h.ID] }},
	} {
		hosts := slices.DeleteFunc(r.Spec.StayingMasters(), func(h plan.Host) bool { return r.EtcdMembers[h.ID].Status != stage.status })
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
