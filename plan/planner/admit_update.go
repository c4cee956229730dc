package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// The rules of a rollout. The status puts "waiting for" before their obstacles.

const (
	outsideWindow obstacle = "the maintenance window"
	slotTaken     obstacle = "a rollout slot"
	noReport      obstacle = "its agent to report"
	apiIsDown     obstacle = "the API to answer"
)

func agentReports(r *view, h plan.Host) obstacle { return require(r.o.reports(h.ID), noReport) }

func notPaused(r *view, h plan.Host) obstacle {
	return require(!r.paused(h), "`sealer-seed resume`")
}

func rolloutNotHalted(r *view, _ plan.Host) obstacle {
	return require(!r.halted(), "settings that work")
}

// inMaintenanceWindow holds back only the leader's own upgrades.
func inMaintenanceWindow(r *view, _ plan.Host) obstacle {
	return require(!r.Automatic || !r.o.WindowClosed, outsideWindow)
}

func backupTaken(r *view, h plan.Host) obstacle {
	return require(!r.pending[h.ID].upgrades || r.Done[plan.BackUp] == r.Spec.Image.Core, "a backup")
}

func imageStaged(r *view, h plan.Host) obstacle {
	return require(!r.pending[h.ID].upgrades || r.o.report(h.ID).Staged == r.Spec.Image.Digest, "the layers of the new image")
}

func apiAnswers(r *view, _ plan.Host) obstacle { return require(r.o.Nodes != nil, apiIsDown) }

func mastersGoFirst(r *view, _ plan.Host) obstacle {
	return require(!r.mastersBusy, "the masters to change first")
}

// withinUpdateBudget counts the workers that are down for any reason, as well as those in a slot.
func withinUpdateBudget(r *view, h plan.Host) obstacle {
	budget := workerBudget(r.Spec.Upgrade, r.workers)
	othersOut := r.workersInSlot + r.workersDown
	switch {
	case r.inSlot(h):
		othersOut--
	// A worker that is down already costs nothing more, and this change may be its fix.
	case r.down(h):
		othersOut = r.workersInSlot
	}
	repairMustEndFirst := r.underRepair(h) && r.workersInSlot >= budget
	switch {
	case othersOut < budget && !repairMustEndFirst:
		return noObstacle
	case r.workersInSlot == 0:
		return obstacle(fmt.Sprintf("workers that are down: %d, and upgrade.maxUnavailableWorker allows %d", r.workersDown, budget))
	}
	return slotTaken
}

func noOtherMasterHasSlot(r *view, h plan.Host) obstacle {
	return require(!r.anyOtherMaster(h, func(m plan.Host) bool { return !m.Leaves() && r.inSlot(m) }), slotTaken)
}

func noOtherMasterBusy(r *view, h plan.Host) obstacle {
	return require(!r.otherMasterBusy(h), slotTaken)
}

func otherMastersServe(r *view, h plan.Host) obstacle {
	return require(r.othersServe(h), "the other masters to serve")
}

// leavingMastersGoFirst does not hold back a master that is down, since a removal waits for that master to serve.
func leavingMastersGoFirst(r *view, h plan.Host) obstacle {
	return require(!r.o.serves(h.ID) || !r.anyOtherMaster(h, plan.Host.Leaves), "a master to leave")
}

func notUpdating(r *view, h plan.Host) obstacle {
	return require(r.Slots[h.ID].Stage != fsm.Changing, "its update to end")
}

func noRolloutUnderWay(r *view, _ plan.Host) obstacle {
	return require(len(r.pending) == 0 && len(r.Slots) == 0, "the rollout to end")
}

// needsItsFix reports whether a master whose components fail may be updated ahead of those that wait for it to serve.
// A learner has no vote to lose. A voter's etcd may still run, so the other voters must be healthy.
func (r *view) needsItsFix(h plan.Host) bool {
	switch {
	case !r.failsOnItsSettings(h):
		return false
	case r.EtcdMembers[h.ID].Status == fsm.MemberLearner:
		return !r.otherMasterBusy(h, fsm.MemberReserved, fsm.MemberLeaving)
	}
	return r.othersServe(h) && !r.otherMasterBusy(h, fsm.MemberReserved)
}

// othersServe reports whether every other master that has an etcd member keeps it running.
func (r *view) othersServe(h plan.Host) bool {
	return !r.anyOtherMaster(h, func(m plan.Host) bool { return r.EtcdMembers[m.ID].Running() && !r.upholdsEtcd(m.ID) })
}

// otherMasterBusy reports whether another master is being updated or repaired, or its etcd member is being added or replaced.
// Members with an ignored status do not count. Nor do masters that leave, since they wait for all others.
func (r *view) otherMasterBusy(h plan.Host, ignored ...fsm.MemberStatus) bool {
	return r.anyOtherMaster(h, func(m plan.Host) bool {
		member, exists := r.EtcdMembers[m.ID]
		memberChanging := exists && member.Status != fsm.MemberVoter && !slices.Contains(ignored, member.Status)
		// A master with no member cannot finish its update before it has one, so waiting for it could deadlock.
		updating := r.Slots[m.ID].Stage == fsm.Changing && member.Running()
		return !m.Leaves() && (memberChanging || updating || r.underRepair(m))
	})
}

func (r *view) anyOtherMaster(h plan.Host, is func(plan.Host) bool) bool {
	return slices.ContainsFunc(r.Spec.Masters(), func(m plan.Host) bool { return m.ID != h.ID && is(m) })
}

// workerBudget rounds a percentage down, and is from 1 to 50.
func workerBudget(u plan.Upgrade, workers int) int {
	digits, percent := strings.CutSuffix(u.MaxUnavailableWorker, "%")
	budget, _ := strconv.Atoi(digits)
	if percent {
		budget = workers * budget / 100
	}
	return min(max(budget, 1), 50)
}
