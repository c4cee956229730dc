package planner

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// A host leaves in this order: it hands over leadership and is drained; a master leaves the API
// proxies, etcd and raft; the host clears itself; its Node is deleted; it leaves the roster.

// departurePatience is how long the workers have to take a master out of their proxies, and a removed host to begin its uninstall.
const departurePatience = 2 * time.Minute

func (r *rollout) nextDepartureStage(h plan.Host, turn fsm.Turn) fsm.Stage {
	if r.paused(h) {
		return turn.Stage
	}
	_, inRaft := r.o.Raft[h.ID]
	// A dead host's pods would never be seen to end.
	nothingToDrain := r.Spec.StageOnly || r.o.nodeMissing(h) || (r.o.Nodes != nil && r.dead(h))
	switch {
	case turn.Stage == fsm.Changing:
		return ""
	case turn.Stage == fsm.Draining && nothingToDrain:
		return fsm.Drained
	case turn.Stage == fsm.Drained && h.Role == plan.Worker:
		return fsm.Clearing
	case turn.Stage == fsm.Drained && r.admit(removeHost, h):
		return fsm.Detaching
	case turn.Stage == fsm.Detaching && r.Spec.StageOnly:
		return fsm.Detached
	case turn.Stage == fsm.Detached && !inRaft:
		return fsm.Clearing
	}
	return turn.Stage
}

// departureTasks lists those that need the API or etcd.
func (r *rollout) departureTasks() (tasks []Task) {
	for _, h := range r.Spec.Hosts {
		if !h.Leaves() || r.paused(h) {
			continue
		}
		switch {
		case r.Turns[h.ID].Stage == fsm.Detaching && r.admit(removeHost, h) && r.proxiesAreCurrent(r.overdue(h)):
			tasks = append(tasks, Task{Kind: plan.DetachEtcdMember, Host: h})
		case h.Fate == plan.Removed && r.cleared(h) && r.o.registered(h) && !r.awaitsDeletion(h):
			tasks = append(tasks, Task{Kind: plan.DeleteNode, Host: h})
		}
	}
	return tasks
}

// proxiesAreCurrent reports whether the hosts have taken the leaving masters out of their API proxies. It does not wait for hosts that are
// unreachable or failing, nor for any worker once the removal is overdue. Their proxies drop a dead server by themselves.
func (r *rollout) proxiesAreCurrent(overdue bool) bool {
	return !slices.ContainsFunc(r.Spec.Hosts, func(h plan.Host) bool {
		report, reported := r.o.report(h.ID)
		stage := r.Turns[h.ID].Stage
		working := reported && report.Failure == nil && report.AppliedGeneration > 0
		if !working || stage == fsm.Clearing || (overdue && h.Role == plan.Worker) {
			return false
		}
		stillStopping := stage == fsm.Detaching && !report.Converged
		return report.Stamp != r.Plans[h.ID].Stamp || !r.o.finished(h.ID, plan.ServeAPIProxy) || stillStopping
	})
}

// cleared reports whether a host has run its last step, or has had the time to. The last step of a removed host ends its agent.
func (r *rollout) cleared(h plan.Host) bool {
	held := r.Plans[h.ID]
	hasLastStep := len(held.Steps) > 0 && slices.Contains([]plan.StepKind{plan.Leave, plan.ShedControlPlane}, held.Steps[len(held.Steps)-1].Kind)
	if r.Turns[h.ID].Stage != fsm.Clearing || !hasLastStep {
		return false
	}
	if h.Fate == plan.Demoted {
		return r.o.converged(held)
	}
	return h.Fate == plan.Removed && (r.o.silent(h.ID) || r.overstays(h))
}

// overstays reports whether a removed host has had its time to clear itself.
func (r *rollout) overstays(h plan.Host) bool {
	return h.Fate == plan.Removed && !r.Paused && r.overdue(h)
}

func (r *rollout) overdue(h plan.Host) bool {
	deadline := r.Turns[h.ID].Deadline
	return !deadline.IsZero() && r.o.Now.After(deadline)
}

func (r *rollout) dropChange() (fsm.Change, bool) {
	for _, h := range r.Spec.Hosts {
		if !h.Leaves() || !r.cleared(h) || r.awaitsDeletion(h) {
			continue
		}
		noNodeToDelete := h.Fate == plan.Demoted || r.Spec.StageOnly || r.o.nodeMissing(h)
		if noNodeToDelete || r.overstays(h) {
			return fsm.Change{DropHost: h.ID}, true
		}
	}
	return fsm.Change{}, false
}

// raftCanSpare reports whether, without a master, the voters that report are a majority.
func (r *rollout) raftCanSpare(id string) bool {
	voters, reporting := 0, 0
	for other, votes := range r.o.Raft {
		if !votes || other == id {
			continue
		}
		voters++
		if r.o.reports(other) {
			reporting++
		}
	}
	return id != r.o.Leader && reporting >= plan.Majority(voters)
}
