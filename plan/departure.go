package plan

import (
	"slices"
	"time"
)

// A host leaves in this order: it hands over leadership and is drained; a master leaves the API
// proxies, etcd and raft; the host clears itself; its Node is deleted; it leaves the roster.

// departurePatience is how long the workers have to take a master out of their proxies, and a removed host to begin its uninstall.
const departurePatience = 2 * time.Minute

func (r *rollout) nextDepartureStage(h Host, turn Turn) Stage {
	if r.paused(h) {
		return turn.Stage
	}
	_, inRaft := r.o.Raft[h.ID]
	// A dead host's pods would never be seen to end.
	nothingToDrain := r.Spec.StageOnly || r.o.nodeMissing(h) || (r.o.Nodes != nil && r.dead(h))
	switch {
	case turn.Stage == Changing:
		return ""
	case turn.Stage == Draining && nothingToDrain:
		return Drained
	case turn.Stage == Drained && h.Role == Worker:
		return Clearing
	case turn.Stage == Drained && r.admit(removeHost, h):
		return Detaching
	case turn.Stage == Detaching && r.Spec.StageOnly:
		return Detached
	case turn.Stage == Detached && !inRaft:
		return Clearing
	}
	return turn.Stage
}

// departureTasks lists those that need the API or etcd.
func (r *rollout) departureTasks() (tasks []Task) {
	for _, h := range r.Spec.Hosts {
		if !h.leaves() || r.paused(h) {
			continue
		}
		switch {
		case r.Turns[h.ID].Stage == Detaching && r.admit(removeHost, h) && r.proxiesAreCurrent(r.overdue(h)):
			tasks = append(tasks, Task{Kind: DetachEtcdMember, Host: h})
		case h.Fate == Removed && r.cleared(h) && r.o.registered(h) && !r.awaitsDeletion(h):
			tasks = append(tasks, Task{Kind: DeleteNode, Host: h})
		}
	}
	return tasks
}

// proxiesAreCurrent reports whether the hosts have taken the leaving masters out of their API proxies. It does not wait for hosts that are
// unreachable or failing, nor for any worker once the removal is overdue. Their proxies drop a dead server by themselves.
func (r *rollout) proxiesAreCurrent(overdue bool) bool {
	return !slices.ContainsFunc(r.Spec.Hosts, func(h Host) bool {
		report, reported := r.o.report(h.ID)
		stage := r.Turns[h.ID].Stage
		working := reported && report.Failure == nil && report.AppliedGeneration > 0
		if !working || stage == Clearing || (overdue && h.Role == Worker) {
			return false
		}
		stillStopping := stage == Detaching && !report.Converged
		return report.Stamp != r.Plans[h.ID].Stamp || !r.o.finished(h.ID, ServeAPIProxy) || stillStopping
	})
}

// cleared reports whether a host has run its last step, or has had the time to. The last step of a removed host ends its agent.
func (r *rollout) cleared(h Host) bool {
	held := r.Plans[h.ID]
	hasLastStep := len(held.Steps) > 0 && slices.Contains([]StepKind{Leave, ShedControlPlane}, held.Steps[len(held.Steps)-1].Kind)
	if r.Turns[h.ID].Stage != Clearing || !hasLastStep {
		return false
	}
	if h.Fate == Demoted {
		return r.o.converged(held)
	}
	return h.Fate == Removed && (r.o.silent(h.ID) || r.overstays(h))
}

// overstays reports whether a removed host has had its time to clear itself.
func (r *rollout) overstays(h Host) bool {
	return h.Fate == Removed && !r.Paused && r.overdue(h)
}

func (r *rollout) overdue(h Host) bool {
	deadline := r.Turns[h.ID].Deadline
	return !deadline.IsZero() && r.o.Now.After(deadline)
}

func (r *rollout) dropChange() (Change, bool) {
	for _, h := range r.Spec.Hosts {
		if !h.leaves() || !r.cleared(h) || r.awaitsDeletion(h) {
			continue
		}
		noNodeToDelete := h.Fate == Demoted || r.Spec.StageOnly || r.o.nodeMissing(h)
		if noNodeToDelete || r.overstays(h) {
			return Change{DropHost: h.ID}, true
		}
	}
	return Change{}, false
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
	return id != r.o.Leader && reporting >= Majority(voters)
}
