package plan

import (
	"fmt"
	"slices"
)

// The rules of a rollout. The status puts "waiting for" before their obstacles.

const (
	outsideWindow obstacle = "the maintenance window"
	slotTaken     obstacle = "its turn"
	noReport      obstacle = "its agent to report"
	apiIsDown     obstacle = "the API to answer"
)

func agentReports(r *rollout, h Host) obstacle { return require(r.o.reports(h.ID), noReport) }

func notPaused(r *rollout, h Host) obstacle { return require(!r.paused(h), "`sealer-seed resume`") }

func rolloutNotHalted(r *rollout, _ Host) obstacle { return require(!r.halted(), "settings that work") }

// inMaintenanceWindow holds back only the leader's own upgrades.
func inMaintenanceWindow(r *rollout, _ Host) obstacle {
	return require(!r.Automatic || !r.o.WindowClosed, outsideWindow)
}

func backupTaken(r *rollout, h Host) obstacle {
	return require(!r.pending[h.ID].upgrades || r.Done[BackUp] == r.Spec.Image.Core, "a backup")
}

func imageStaged(r *rollout, h Host) obstacle {
	report, _ := r.o.report(h.ID)
	return require(!r.pending[h.ID].upgrades || report.Staged == r.Spec.Image.Digest, "the layers of the new image")
}

func apiAnswers(r *rollout, _ Host) obstacle { return require(r.o.Nodes != nil, apiIsDown) }

func mastersGoFirst(r *rollout, _ Host) obstacle {
	return require(!r.mastersBusy, "the masters to change first")
}

// withinUpdateBudget counts the workers that are down for any reason, as well as those in a slot.
func withinUpdateBudget(r *rollout, h Host) obstacle {
	budget := r.Spec.Upgrade.workerBudget(r.workers)
	othersOut := r.workersInTurn + r.workersDown
	switch {
	case r.inTurn(h):
		othersOut--
	// A worker that is down already costs nothing more, and this change may be its fix.
	case r.down(h):
		othersOut = r.workersInTurn
	}
	repairMustEndFirst := r.underRepair(h) && r.workersInTurn >= budget
	switch {
	case othersOut < budget && !repairMustEndFirst:
		return noObstacle
	case r.workersInTurn == 0:
		return obstacle(fmt.Sprintf("workers that are down: %d, and upgrade.maxUnavailableWorker allows %d", r.workersDown, budget))
	}
	return slotTaken
}

func noOtherMasterHasSlot(r *rollout, h Host) obstacle {
	return require(!r.anyOtherMaster(h, func(m Host) bool { return !m.leaves() && r.inTurn(m) }), slotTaken)
}

func noOtherMasterBusy(r *rollout, h Host) obstacle { return require(!r.otherMasterBusy(h), slotTaken) }

func otherMastersServe(r *rollout, h Host) obstacle {
	return require(r.othersServe(h), "the other masters to serve")
}

// leavingMastersGoFirst does not hold back a master that is down, since a removal waits for that master to serve.
func leavingMastersGoFirst(r *rollout, h Host) obstacle {
	return require(!r.o.serves(h.ID) || !r.anyOtherMaster(h, Host.leaves), "a master to leave")
}

func notUpdating(r *rollout, h Host) obstacle {
	return require(r.Turns[h.ID].Stage != Changing, "its update to end")
}

func noRolloutUnderWay(r *rollout, _ Host) obstacle {
	return require(len(r.pending) == 0 && len(r.Turns) == 0, "the rollout to end")
}

// needsItsFix reports whether a master whose components fail may be updated ahead of those that wait for it to serve.
// A learner has no vote to lose. A voter's etcd may still run, so the other voters must be healthy.
func (r *rollout) needsItsFix(h Host) bool {
	switch {
	case !r.failsOnItsSettings(h):
		return false
	case r.Seats[h.ID].Status == SeatLearner:
		return !r.otherMasterBusy(h, SeatReserved, SeatLeaving)
	}
	return r.othersServe(h) && !r.otherMasterBusy(h, SeatReserved)
}

// othersServe reports whether every other master that has an etcd member keeps it running.
func (r *rollout) othersServe(h Host) bool {
	return !r.anyOtherMaster(h, func(m Host) bool { return r.Seats[m.ID].running() && !r.upholdsEtcd(m.ID) })
}

// otherMasterBusy reports whether another master is being updated or repaired, or its etcd member is being added or replaced.
// Members with an ignored status do not count. Nor do masters that leave, since they wait for all others.
func (r *rollout) otherMasterBusy(h Host, ignored ...SeatStatus) bool {
	return r.anyOtherMaster(h, func(m Host) bool {
		member, exists := r.Seats[m.ID]
		memberChanging := exists && member.Status != SeatVoter && !slices.Contains(ignored, member.Status)
		// A master with no member cannot finish its update before it has one, so waiting for it could deadlock.
		updating := r.Turns[m.ID].Stage == Changing && member.running()
		return !m.leaves() && (memberChanging || updating || r.underRepair(m))
	})
}

func (r *rollout) anyOtherMaster(h Host, is func(Host) bool) bool {
	return slices.ContainsFunc(r.Spec.Masters(), func(m Host) bool { return m.ID != h.ID && is(m) })
}
