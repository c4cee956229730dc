package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// seatChange begins an operation on etcd's membership: a member that is corrupt, or says it has
// lost its data, leaves, or else a later master gets a seat. Silence begins neither.
func (r *rollout) seatChange() (fsm.SetSeat, bool) {
	if !r.APIOpen || r.Paused {
		return fsm.SetSeat{}, false
	}
	if change, ok := r.corruptSeatChange(); ok {
		return change, true
	}
	for _, h := range r.Spec.StayingMasters() {
		if r.lostEtcd(h) && r.admit(replaceLostMember, h) {
			return fsm.SetSeat{HostID: h.ID, Seat: r.Seats[h.ID].LeavingAt(r.o.Now)}, true
		}
	}
	for _, h := range r.EtcdVoters() {
		if seat := r.Seats[h.ID]; r.joinsWithStaleMembers(h) {
			seat.InitialCluster = plan.InitialCluster(r.EtcdVoters())
			return fsm.SetSeat{HostID: h.ID, Seat: seat}, true
		}
	}
	for _, h := range r.Spec.StayingMasters() {
		_, hasMember := r.Seats[h.ID]
		readyToJoin := r.o.Raft[h.ID] && r.o.finished(h.ID, plan.ServeAPIProxy)
		if !hasMember && readyToJoin && r.admit(addEtcdMember, h) {
			return fsm.SetSeat{HostID: h.ID, Seat: fsm.Seat{Status: fsm.SeatReserved}}, true
		}
	}
	return fsm.SetSeat{}, false
}

// joinsWithStaleMembers finds a late founder that etcd turns away, as another founder has
// left since. Until it is in, etcd takes no new member.
func (r *rollout) joinsWithStaleMembers(h plan.Host) bool {
	for _, seat := range r.Seats {
		if seat.Status == fsm.SeatLeaving || seat.Status == fsm.SeatLearner {
			return false
		}
	}
	report, _ := r.o.report(h.ID)
	failsToStart := report.Failure != nil && report.Failure.Step == string(plan.WriteControlPlane) && !report.EtcdLost
	return report.AppliedGeneration == 0 && failsToStart && r.Seats[h.ID].InitialCluster != plan.InitialCluster(r.EtcdVoters())
}

// lostEtcd believes a report only about the member that the seat has now.
func (r *rollout) lostEtcd(h plan.Host) bool {
	report, _ := r.o.report(h.ID)
	held, seat := r.Plans[h.ID], r.Seats[h.ID]
	step, planned := held.Step(plan.WriteControlPlane)
	return report.EtcdLost && report.Stamp == held.Stamp && seat.Running() && planned && step.Etcd.Incarnation == seat.Incarnation
}

// seatTasks changes one member at a time. A learner goes first, since it starts
// with a fixed list of members; then leavers, since etcd adds none beside a dead one.
func (r *rollout) seatTasks() []Task {
	for _, stage := range []struct {
		status fsm.SeatStatus
		task   plan.TaskKind
		ready  func(plan.Host) bool
	}{
		{fsm.SeatLearner, plan.PromoteEtcdMember, func(h plan.Host) bool { return r.o.finished(h.ID, plan.WriteControlPlane) }},
		{fsm.SeatLeaving, plan.RemoveEtcdMember, func(plan.Host) bool { return true }},
		{fsm.SeatReserved, plan.AddEtcdLearner, func(h plan.Host) bool { return r.o.converged(r.Plans[h.ID]) && r.o.Raft[h.ID] }},
	} {
		hosts := slices.DeleteFunc(r.Spec.StayingMasters(), func(h plan.Host) bool { return r.Seats[h.ID].Status != stage.status })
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
