package plan

import (
	"slices"
	"time"
)

// A host leaves in this order: it hands over leadership and is drained; a master leaves the API
// proxies, etcd and raft; the host clears itself; its Node is deleted; it leaves the roster.

// departurePatience is how long the workers have to take a master out of their proxies, and a removed host to begin its uninstall.
const departurePatience = 2 * time.Minute

// whyNotDepart says what a host waits for before it is drained and, if a master, again before it is detached.
func (r *rollout) whyNotDepart(h Host) string {
	switch {
	case r.paused(h):
		return "`sealer-seed resume`"
	case !r.Spec.StageOnly && (!r.APIOpen || r.o.Nodes == nil):
		return "the API to answer"
	case h.ID == r.o.Leader:
		return "another master to lead"
	case h.Role == Master:
		return r.whyNotSpare(h)
	case r.dead(h):
	case len(r.arriving) > 0:
		return "the new hosts: " + NameSome(r.arriving)
	case r.workersInTurn-r.pausedInCordon >= r.Spec.Upgrade.workerBudget(r.all.workers):
		return "its turn"
	}
	return ""
}

// whyNotSpare adds before it removes. A master that does not serve goes at once, since
// etcd adds no member beside a dead one; etcd's own health then decides.
func (r *rollout) whyNotSpare(h Host) string {
	if _, heard := r.o.report(h.ID); !heard && !r.o.silent(h.ID) {
		return "its agent to report"
	}
	for _, other := range r.Spec.Masters() {
		seat, stage := r.Seats[other.ID], r.Turns[other.ID].Stage
		switch {
		case other.ID == h.ID || stage == Clearing:
		case r.Spec.StageOnly:
			if !other.leaves() && !r.o.Raft[other.ID] && !r.o.silent(h.ID) {
				return "the masters that stay"
			}
		// A learner starts with a fixed list of members.
		case seat.Status == SeatLearner && !other.leaves() && !r.o.finished(other.ID, WriteControlPlane) && r.upholdsEtcd(h.ID, r.o):
			return "the masters that stay"
		case !r.upholdsEtcd(h.ID, r.o):
		// Nothing reports a member that dies once it is told to stop, and etcd adds none beside it. Two copies stay.
		case r.Turns[h.ID].Stage == Detaching && !other.leaves() && (seat.Status == "" || seat.Status == SeatReserved) && r.votersBeside(h) >= 2:
		case !other.leaves() && (seat.Status != SeatVoter || !r.o.Raft[other.ID] || !r.o.serves(other.ID) || stage != "" || r.Repairs[other.ID].underWay(r.o.Now)):
			return "the masters that stay"
		case other.leaves() && (stage == Detached || !r.upholdsEtcd(other.ID, r.o) || r.goesFirst(other, h)):
			return "its turn"
		}
	}
	return ""
}

func (r *rollout) votersBeside(h Host) int {
	return len(slices.DeleteFunc(r.EtcdVoters(), func(other Host) bool { return other.ID == h.ID || !r.o.serves(other.ID) }))
}

// goesFirst orders two sound masters that both leave.
func (r *rollout) goesFirst(a, b Host) bool {
	progress := func(h Host) int { return slices.Index([]Stage{Draining, Drained, Detaching}, r.Turns[h.ID].Stage) }
	return progress(a) > progress(b) || progress(a) == progress(b) && progress(a) >= 0 && a.ID < b.ID
}

func (r *rollout) nextDepartureStage(h Host, turn Turn) Stage {
	_, registered := r.o.Nodes[h.NodeName]
	_, inRaft := r.o.Raft[h.ID]
	switch {
	case r.paused(h):
	case turn.Stage == Changing:
		return ""
	// A dead host's pods would never be seen to end.
	case turn.Stage == Draining && (r.Spec.StageOnly || r.o.Nodes != nil && (!registered || r.dead(h))):
		return Drained
	case turn.Stage == Drained && h.Role == Worker:
		return Clearing
	case turn.Stage == Drained && r.whyNotDepart(h) == "":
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
		_, registered := r.o.Nodes[h.NodeName]
		switch stage := r.Turns[h.ID].Stage; {
		case !h.leaves() || r.paused(h):
		case stage == Detaching && r.whyNotDepart(h) == "" && r.proxiesAreCurrent(r.overdue(h)):
			tasks = append(tasks, Task{Kind: DetachEtcdMember, Host: h})
		case h.Fate == Removed && r.cleared(h) && registered && !r.awaitsDeletion(h):
			tasks = append(tasks, Task{Kind: DeleteNode, Host: h})
		}
	}
	return tasks
}

// proxiesAreCurrent passes over hosts that are silent, paused or failing, and once it is overdue over all workers.
// Their proxies drop a dead server by themselves.
func (r *rollout) proxiesAreCurrent(overdue bool) bool {
	return !slices.ContainsFunc(r.Spec.Hosts, func(h Host) bool {
		report, heard := r.o.report(h.ID)
		if !heard || report.Failure != nil || report.AppliedGeneration == 0 || r.Turns[h.ID].Stage == Clearing || overdue && h.Role == Worker {
			return false
		}
		return report.Stamp != r.Plans[h.ID].Stamp || !r.o.finished(h.ID, ServeAPIProxy) || r.Turns[h.ID].Stage == Detaching && !report.Converged
	})
}

// cleared reports whether a host has done its last part, or had the time to. That of one which is removed ends its agent.
func (r *rollout) cleared(h Host) bool {
	held := r.Plans[h.ID]
	last := len(held.Steps) > 0 && slices.Contains([]StepKind{Leave, ShedControlPlane}, held.Steps[len(held.Steps)-1].Kind)
	return r.Turns[h.ID].Stage == Clearing && last && (h.Fate == Demoted && r.o.converged(held) || h.Fate == Removed && r.o.silent(h.ID) || r.overstays(h))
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
		_, registered := r.o.Nodes[h.NodeName]
		if h.leaves() && r.cleared(h) && !r.awaitsDeletion(h) && (h.Fate == Demoted || r.Spec.StageOnly || r.o.Nodes != nil && !registered || r.overstays(h)) {
			return Change{DropHost: h.ID}, true
		}
	}
	return Change{}, false
}

// raftCanSpare reports whether the other voters that answer are a majority without a master.
func (s State) raftCanSpare(id string, o Observed) bool {
	voters, heard := 0, 0
	for other, votes := range o.Raft {
		if votes && other != id {
			if _, ok := o.report(other); ok {
				heard++
			}
			voters++
		}
	}
	return id != o.Leader && heard >= Majority(voters)
}
