package planner

import "github.com/sealer-seed/sealer/plan"

// This file is the one place that says whether a host may be disrupted now.
// The rules themselves are in admit_update.go, admit_repair.go and admit_removal.go.

// An operation takes a host, or its etcd member, out of service.
type operation int

const (
	// beginUpdate gives a host a rollout slot.
	beginUpdate operation = iota
	// updateAfterDrain asks again, since a drain can take long.
	updateAfterDrain
	// updateWhatIsDown gives new settings, without a slot, to components that fail on their old ones.
	updateWhatIsDown
	rollBackSettings
	restartServices
	addEtcdMember
	replaceLostMember
	replaceCorruptMember
	// maintainEtcd compacts and defragments, which pauses a member.
	maintainEtcd
	// removeHost is asked before a host is drained and, of a master, again before it leaves etcd.
	removeHost
	removeIdleWorker
	replaceDeadWorker
	// beginChore gives a host a slot for a reboot or a restart that the operator has asked for.
	beginChore
	beginRequiredReboot
	choreAfterDrain
	beginMaintenance
	holdAfterDrain
	operationCount
)

// An obstacle says, for the status, what stands against an operation.
type obstacle string

const noObstacle obstacle = ""

// A rule is one condition of an operation on a host.
type rule func(*view, plan.Host) obstacle

type rules []rule

// admission lists what must hold before each operation: on any host, and then on a master or a worker.
// The first rule that does not hold is the one that the status names.
var admission = map[operation]struct{ anyHost, master, worker rules }{
	beginUpdate: {
		anyHost: rules{agentReports, notPaused, rolloutNotHalted, inMaintenanceWindow, backupTaken, imageStaged},
		master:  unless((*view).needsItsFix, noOtherMasterHasSlot, noOtherMasterBusy, otherMastersServe, leavingMastersGoFirst),
		worker:  append(rules{apiAnswers, mastersGoFirst}, unless((*view).takesKeysBesideAbsentWorkers, withinUpdateBudget)...),
	},
	updateAfterDrain: {
		anyHost: rules{notPaused, backupTaken},
		master:  unless((*view).needsItsFix, noOtherMasterBusy, otherMastersServe),
	},
	updateWhatIsDown: {anyHost: rules{notPaused, rolloutNotHalted}},
	rollBackSettings: {anyHost: rules{notPaused}},
	restartServices: {
		anyHost: rules{repairsNotPaused, autoRepairOn, noMassFailure, podNetworkIsOurs, notRebooting, restartsLeft, withinRepairBudget},
	},
	addEtcdMember: {anyHost: rules{notPaused, noOtherMasterBusy, otherMastersServe}},
	replaceLostMember: {
		anyHost: rules{othersHaveQuorum, repairsNotPaused, autoRepairOn, noMassFailure, replacementsLeft, noOtherMemberChanging},
	},
	// The API and the Nodes cannot be healthy while etcd refuses writes, so this asks nothing of them.
	replaceCorruptMember: {anyHost: rules{noMasterPaused, autoRepairOn, replacementsLeft}},
	maintainEtcd:         {anyHost: rules{notPaused, autoRepairOn, notUpdating}},
	removeHost: {
		anyHost: rules{notPaused, apiAnswersUnlessStaged, notTheLeader},
		master:  rules{agentReportsOrIsUnreachable, stayingMastersInRaft, stayingMastersServe, firstOfLeavingMasters},
		worker:  unless((*view).dead, newHostsGoFirst, withinRemovalBudget),
	},
	// The two below only mark a worker for removal. removeHost then applies as well.
	removeIdleWorker:  {anyHost: rules{notPaused, noRolloutUnderWay}},
	replaceDeadWorker: {anyHost: rules{notInMaintenance, notRebooting, notPausedAtLastReport, holdsNoVolume, dataDisksCanBeKept}},

	beginChore: {anyHost: choreOnAnyHost, master: choreOnMaster, worker: choreOnWorker},
	beginRequiredReboot: {
		anyHost: append(rules{noFlagPersists, windowIsOpen}, choreOnAnyHost...), master: choreOnMaster, worker: choreOnWorker,
	},
	choreAfterDrain: {
		anyHost: rules{agentReports, notPaused, noChoreHalted, hostCanTakeOrder},
		master:  rules{noOtherMasterBusy, otherMastersServe},
	},
	beginMaintenance: {
		anyHost: rules{notPaused, apiAnswers},
		master:  rules{etcdCanSpare, otherMastersAreSettled},
		worker:  unless((*view).dead, withinUpdateBudget),
	},
	holdAfterDrain: {anyHost: rules{notPaused}, master: rules{etcdCanSpare, noOtherMasterBusy}},
}

// admit reports whether an operation may begin on a host now.
func (r *view) admit(op operation, h plan.Host) bool { return r.obstacleTo(op, h) == noObstacle }

func (r *view) obstacleTo(op operation, h plan.Host) obstacle {
	entry := admission[op]
	if found := entry.anyHost.first(r, h); found != noObstacle {
		return found
	}
	if h.Role == plan.Master {
		return entry.master.first(r, h)
	}
	return entry.worker.first(r, h)
}

func (all rules) first(r *view, h plan.Host) obstacle {
	for _, check := range all {
		if found := check(r, h); found != noObstacle {
			return found
		}
	}
	return noObstacle
}

// unless applies rules only to hosts that are not exempt.
func unless(exempt func(*view, plan.Host) bool, all ...rule) rules {
	return rules{func(r *view, h plan.Host) obstacle {
		if exempt(r, h) {
			return noObstacle
		}
		return rules(all).first(r, h)
	}}
}

// require gives the obstacle if the condition does not hold.
func require(condition bool, otherwise obstacle) obstacle {
	if condition {
		return noObstacle
	}
	return otherwise
}
