package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// The rules of a removal. The status puts "waiting for" before their obstacles.

const stayingMastersNotReady obstacle = "the masters that stay"

func apiAnswersUnlessStaged(r *view, _ plan.Host) obstacle {
	return require(r.Spec.StageOnly || (r.APIOpen && r.o.Nodes != nil), apiIsDown)
}

func notTheLeader(r *view, h plan.Host) obstacle {
	return require(h.ID != r.o.Leader, "another master to lead")
}

func newHostsGoFirst(r *view, _ plan.Host) obstacle {
	return require(len(r.arriving) == 0, obstacle("the new hosts: "+plan.NameSome(r.arriving)))
}

func withinRemovalBudget(r *view, _ plan.Host) obstacle {
	return require(r.workersInSlot-r.pausedInCordon < workerBudget(r.Spec.Upgrade, r.workers), slotTaken)
}

// agentReportsOrIsUnreachable keeps a new leader from taking a master for dead before that has had the time to report.
func agentReportsOrIsUnreachable(r *view, h plan.Host) obstacle {
	return require(r.o.reports(h.ID) || r.o.unreachable(h.ID), noReport)
}

// stayingMastersInRaft is the only rule for the masters of a staged cluster, which has no etcd.
func stayingMastersInRaft(r *view, h plan.Host) obstacle {
	if !r.Spec.StageOnly || r.o.unreachable(h.ID) {
		return noObstacle
	}
	lacksVote := func(m plan.Host) bool { return !m.Leaves() && r.Slots[m.ID].Stage != fsm.Clearing && !r.o.Raft[m.ID] }
	return require(!r.anyOtherMaster(h, lacksVote), stayingMastersNotReady)
}

// holdsEtcdUp reports whether removing a master would cost etcd a working member. If not, the master goes at once,
// since etcd adds no member beside a dead one. The task still asks etcd itself before it removes the member.
func (r *view) holdsEtcdUp(h plan.Host) bool { return !r.Spec.StageOnly && r.upholdsEtcd(h.ID) }

// stayingMastersServe adds new masters before it removes old ones.
func stayingMastersServe(r *view, h plan.Host) obstacle {
	if !r.holdsEtcdUp(h) {
		return noObstacle
	}
	// A master that is being removed stops reporting on etcd. If its member then dies, etcd refuses new members.
	// So it does not wait for a master that has yet to join, provided that two other voters are healthy.
	mayGoBeforeNewMasters := r.Slots[h.ID].Stage == fsm.Detaching && r.servingVotersBeside(h) >= 2
	notReady := func(m plan.Host) bool {
		status, stage := r.EtcdMembers[m.ID].Status, r.Slots[m.ID].Stage
		hasYetToJoin := status == "" || status == fsm.MemberReserved
		if m.Leaves() || stage == fsm.Clearing || (hasYetToJoin && mayGoBeforeNewMasters) {
			return false
		}
		inService := status == fsm.MemberVoter && r.o.Raft[m.ID] && r.o.serves(m.ID)
		return !inService || stage != "" || r.underRepair(m)
	}
	return require(!r.anyOtherMaster(h, notReady), stayingMastersNotReady)
}

func (r *view) servingVotersBeside(h plan.Host) int {
	return len(slices.DeleteFunc(r.EtcdVoters(), func(m plan.Host) bool { return m.ID == h.ID || !r.o.serves(m.ID) }))
}

// firstOfLeavingMasters removes masters one at a time: first those that are down, then the one that has come furthest.
func firstOfLeavingMasters(r *view, h plan.Host) obstacle {
	if !r.holdsEtcdUp(h) {
		return noObstacle
	}
	progress := func(m plan.Host) int {
		return slices.Index([]fsm.Stage{fsm.Draining, fsm.Drained, fsm.Detaching}, r.Slots[m.ID].Stage)
	}
	goesFirst := func(m plan.Host) bool {
		if !m.Leaves() || r.Slots[m.ID].Stage == fsm.Clearing {
			return false
		}
		winsTie := progress(m) == progress(h) && progress(m) >= 0 && m.ID < h.ID
		return !r.upholdsEtcd(m.ID) || progress(m) > progress(h) || winsTie
	}
	return require(!r.anyOtherMaster(h, goesFirst), slotTaken)
}

// The rules for a cloud's dead worker. The warning puts "is not replaced as" before their obstacles.

func notPausedAtLastReport(r *view, h plan.Host) obstacle {
	return require(!r.pausedAtLastReport(h, r.o), "it was paused at its last report")
}

func holdsNoVolume(r *view, h plan.Host) obstacle {
	if slices.Contains(r.demand.HoldsData, h.NodeName) {
		return "a PersistentVolume is on it"
	}
	// A volume may select the Node by any label, and the labels went with the Node.
	return require(r.o.registered(h), "its Node is missing, so a PersistentVolume may be on it; start its instance, or delete that and apply")
}

func dataDisksCanBeKept(r *view, h plan.Host) obstacle {
	risk := r.demand.DisksAtRisk[h.Address]
	return require(risk == "", obstacle("its data disks cannot be kept: "+risk))
}
