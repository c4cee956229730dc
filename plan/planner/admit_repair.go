package planner

import (
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// The rules of the leader's repairs. The status puts "is not repaired:" before their obstacles.

// workersPerRepair lets a tenth of the workers be under repair at once.
const workersPerRepair = 10

const (
	repairsPaused obstacle = "repairs are paused; run `sealer-seed resume`"
	noQuorum      obstacle = "too few other masters serve for etcd to have its quorum; " +
		"bring them back or, if they are lost for good, run `sealer-seed recover`"
)

func repairsNotPaused(r *view, h plan.Host) obstacle { return require(!r.paused(h), repairsPaused) }

func noMasterPaused(r *view, _ plan.Host) obstacle {
	return require(!slices.ContainsFunc(r.Spec.Masters(), r.paused), repairsPaused)
}

func autoRepairOn(r *view, _ plan.Host) obstacle {
	return require(!r.Spec.ReportOnly, "management.autoRepair is false; apply with it on")
}

// noMassFailure stops repairs when half of the hosts fail at once. The cause is then seldom theirs, and a repair would add to it.
func noMassFailure(r *view, _ plan.Host) obstacle {
	if r.hostsFailing < 2 || 2*r.hostsFailing < len(r.Spec.Hosts) {
		return noObstacle
	}
	return obstacle(fmt.Sprintf("%d of %d hosts are failing at once", r.hostsFailing, len(r.Spec.Hosts)))
}

func podNetworkIsOurs(r *view, h plan.Host) obstacle {
	return require(!r.lacksOwnNetwork(h), "the pod network is not sealer's; see its pods on this Node")
}

func restartsLeft(r *view, h plan.Host) obstacle {
	tries := r.Repairs[h.ID].Tries
	if tries < fsm.MaxTries || r.underRepair(h) {
		return noObstacle
	}
	return obstacle(fmt.Sprintf("gave up after %d restarts; see `journalctl -u kubelet` on the host, then run `sealer-seed resume`", tries))
}

func withinRepairBudget(r *view, h plan.Host) obstacle {
	const busy = "another host is being repaired"
	if h.Role == plan.Master {
		return require(!r.otherMasterBusy(h), busy)
	}
	others := r.workersUnderRepair
	if r.underRepair(h) {
		others--
	}
	return require(others < max(1, r.workers/workersPerRepair), busy)
}

// othersHaveQuorum requires that the other voters can commit the removal of a master's etcd member.
func othersHaveQuorum(r *view, h plan.Host) obstacle {
	voters, serving := 0, 0
	for id, member := range r.EtcdMembers {
		if id == h.ID || member.Status != fsm.MemberVoter {
			continue
		}
		voters++
		// A master that is being removed stops reporting on etcd, yet its member may still vote, and it cannot leave
		// before this one has. It counts here; the task asks etcd itself before it removes a member.
		mayStillVote := r.o.reports(id) && r.Slots[id].Stage == fsm.Detaching
		if r.upholdsEtcd(id) || mayStillVote {
			serving++
		}
	}
	quorum := plan.Majority(voters + 1)
	if r.EtcdMembers[h.ID].Status == fsm.MemberLearner {
		quorum = plan.Majority(voters)
	}
	return require(serving > 0 && serving >= min(voters, quorum), noQuorum)
}

func replacementsLeft(r *view, h plan.Host) obstacle {
	return require(len(r.EtcdMembers[h.ID].RecentReplacements(r.o.Now)) < fsm.MaxTries,
		"gave up: its member was replaced three times within an hour; check its disk, then run `sealer-seed resume`")
}

// noOtherMemberChanging has two exceptions, each of which avoids a deadlock. Another master may be waiting for this learner.
// And a reserved member waits for this one to leave, since etcd adds no member beside a dead one.
func noOtherMemberChanging(r *view, h plan.Host) obstacle {
	return require(
		r.EtcdMembers[h.ID].Status == fsm.MemberLearner || !r.otherMasterBusy(h, fsm.MemberReserved),
		"another master is being changed",
	)
}
