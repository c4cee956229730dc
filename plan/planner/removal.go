package planner

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// A host leaves in this order: it hands over leadership and is drained; a master leaves the API
// proxies, etcd and raft; the host clears itself; its Node is deleted; it leaves the member list.

// removalTimeout is how long the workers have to take a master out of their proxies, and a removed host to begin its uninstall.
const removalTimeout = 2 * time.Minute

func (r *view) nextRemovalStage(h plan.Host, slot fsm.Slot) fsm.Stage {
	if r.paused(h) {
		return slot.Stage
	}
	_, inRaft := r.o.Raft[h.ID]
	// A dead host's pods would never be seen to end.
	nothingToDrain := r.Spec.StageOnly || r.o.nodeMissing(h) || (r.o.Nodes != nil && r.dead(h))
	switch {
	case slot.Stage == fsm.Changing:
		return ""
	case slot.Stage == fsm.Draining && nothingToDrain:
		return fsm.Drained
	case slot.Stage == fsm.Drained && h.Role == plan.Worker:
		return fsm.Clearing
	case slot.Stage == fsm.Drained && r.admit(removeHost, h):
		return fsm.Detaching
	case slot.Stage == fsm.Detaching && r.Spec.StageOnly:
		return fsm.Detached
	case slot.Stage == fsm.Detached && !inRaft:
		return fsm.Clearing
	}
	return slot.Stage
}

// removalTasks lists those that need the API or etcd.
func (r *view) removalTasks() (tasks []Task) {
	for _, h := range r.Spec.Hosts {
		if !h.Leaves() || r.paused(h) {
			continue
		}
		switch {
		case r.Slots[h.ID].Stage == fsm.Detaching && r.admit(removeHost, h) && r.proxiesAreCurrent(r.overdue(h)):
			tasks = append(tasks, Task{Kind: plan.DetachEtcdMember, Host: h})
		case h.Removal == plan.Removed && r.cleared(h) && r.o.registered(h) && !r.awaitsDeletion(h):
			tasks = append(tasks, Task{Kind: plan.DeleteNode, Host: h})
		}
	}
	return tasks
}

// proxiesAreCurrent reports whether the hosts have taken the leaving masters out of their API proxies. It does not wait for hosts that are
// unreachable or failing, nor for any worker once the removal is overdue. Their proxies drop a dead server by themselves.
func (r *view) proxiesAreCurrent(overdue bool) bool {
	return !slices.ContainsFunc(r.Spec.Hosts, func(h plan.Host) bool {
		report := r.o.report(h.ID)
		stage := r.Slots[h.ID].Stage
		lastWorking := report.Failure == nil && report.AppliedGeneration > 0
		if !lastWorking || stage == fsm.Clearing || (overdue && h.Role == plan.Worker) {
			return false
		}
		stillStopping := stage == fsm.Detaching && !report.Converged
		return report.Stamp != r.Plans[h.ID].Stamp || !r.o.finished(h.ID, plan.ServeAPIProxy) || stillStopping
	})
}

// cleared reports whether a host has run its last step, or has had the time to. The last step of a removed host ends its agent.
func (r *view) cleared(h plan.Host) bool {
	held := r.Plans[h.ID]
	hasLastStep := len(held.Steps) > 0 &&
		slices.Contains([]plan.StepKind{plan.Leave, plan.RemoveControlPlane}, held.Steps[len(held.Steps)-1].Kind)
	if r.Slots[h.ID].Stage != fsm.Clearing || !hasLastStep {
		return false
	}
	if h.Removal == plan.Demoted {
		return r.o.converged(held)
	}
	return h.Removal == plan.Removed && (r.o.unreachable(h.ID) || r.overstays(h))
}

// overstays reports whether a removed host has had its time to clear itself.
func (r *view) overstays(h plan.Host) bool {
	return h.Removal == plan.Removed && !r.Paused && r.overdue(h)
}

func (r *view) overdue(h plan.Host) bool {
	deadline := r.Slots[h.ID].Deadline
	return !deadline.IsZero() && r.o.Now.After(deadline)
}

func (r *view) dropChange() fsm.Change {
	for _, h := range r.Spec.Hosts {
		if !h.Leaves() || !r.cleared(h) || r.awaitsDeletion(h) {
			continue
		}
		noNodeToDelete := h.Removal == plan.Demoted || r.Spec.StageOnly || r.o.nodeMissing(h)
		if noNodeToDelete || r.overstays(h) {
			return fsm.DropHost(h.ID)
		}
	}
	return nil
}

// raftCanSpare reports whether, without a master, the voters that report are a majority.
func (r *view) raftCanSpare(id string) bool {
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
