package planner

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// The rules of reboots, restarts and maintenance. The status puts "waiting for" before their obstacles.

// rebootTimeout is how long a host that reboots may be silent. A large server takes minutes to test its memory.
const rebootTimeout = 10 * time.Minute

const (
	mastersFirst obstacle = "the masters to go first"
	choreHalted  obstacle = "the host at which it has halted"
	flagPersists obstacle = "a flag that has outlasted its reboot"
)

var (
	choreOnAnyHost = rules{agentReports, notPaused, rolloutNotHalted, apiAnswers, noChoreHalted, hostCanTakeOrder}
	choreOnMaster  = rules{noOtherMasterHasSlot, noOtherMasterBusy, otherMastersServe, leavingMastersGoFirst}
	choreOnWorker  = rules{mastersChoresGoFirst, withinUpdateBudget}
)

// hostCanTakeOrder holds because an order is the last step of a plan, which a host that fails never comes to.
func hostCanTakeOrder(r *view, h plan.Host) obstacle {
	held := r.Plans[h.ID]
	installed := r.APIOpen && (held.Awaits == "" || held.Awaits == plan.BarrierSlot)
	return require(installed && r.o.converged(held) && r.bootOf(h) != "" && !r.awaitsItsFix(h), "it to match its plan")
}

func noChoreHalted(r *view, h plan.Host) obstacle {
	halts := func(other plan.Host) bool {
		return other.ID != h.ID && speaksFor(other, h) && r.choreTrouble(other) != ""
	}
	return require(!slices.ContainsFunc(r.chores.inChore, halts), choreHalted)
}

func noFlagPersists(r *view, h plan.Host) obstacle {
	return require(!slices.ContainsFunc(r.chores.flagStays, func(other plan.Host) bool { return speaksFor(other, h) }), flagPersists)
}

// speaksFor keeps what a worker reports from holding up the patching of a master.
func speaksFor(reporter, h plan.Host) bool {
	return reporter.Role == plan.Master || h.Role == plan.Worker
}

func windowIsOpen(r *view, _ plan.Host) obstacle { return require(!r.o.WindowClosed, outsideWindow) }

func mastersChoresGoFirst(r *view, h plan.Host) obstacle {
	goesFirst := func(m plan.Host) bool { return r.chores.owing[m.ID] || (r.inSlot(m) && !r.held(m)) }
	return require(!r.anyOtherMaster(h, goesFirst), mastersFirst)
}

// staysAway goes by the leader's own clock, so a new leader gives the host its time again.
func (r *view) staysAway(h plan.Host) bool {
	return min(r.o.Now.Sub(r.o.Reports[h.ID].At), r.o.Now.Sub(r.o.Since)) > rebootTimeout
}

// choreTrouble says why a host does not get through its chore's slot, if it is known not to.
func (r *view) choreTrouble(h plan.Host) string {
	failure, drain := r.o.report(h.ID).Failure, Task{Kind: plan.DrainNode, Host: h}.String()
	switch {
	case r.o.unreachable(h.ID) && r.staysAway(h):
		return "its agent has not reported for " + rebootTimeout.String()
	case r.o.unreachable(h.ID) && !r.isRebooting(h):
		return "its agent does not report"
	case failure != nil && (isOrder(plan.StepKind(failure.Step)) || failure.Attempts >= failuresBeforeRollback):
		return failure.String()
	case r.staysNotReady(h) && !r.o.report(h.ID).Boot.Busy:
		return r.o.describeNode(h)
	case r.o.TaskFailure != nil && r.o.TaskFailure.Step == drain:
		return r.o.TaskFailure.Message
	case r.paused(h):
		return "it is paused; run `sealer-seed resume`"
	}
	return ""
}

// etcdCanSpare requires a majority of etcd's voters that serve, and are to go on serving, without a master.
func etcdCanSpare(r *view, h plan.Host) obstacle {
	voters, staying := r.EtcdVoters(), 0
	for _, m := range voters {
		if m.ID != h.ID && !m.Maintenance && !m.Leaves() && r.o.serves(m.ID) {
			staying++
		}
	}
	return require(staying >= plan.Majority(len(voters)), "enough other masters to serve for etcd to keep its majority")
}

// otherMastersAreSettled passes over masters in maintenance, which etcdCanSpare counts.
func otherMastersAreSettled(r *view, h plan.Host) obstacle {
	return require(!r.anyOtherMaster(h, r.passingSlot) && !r.otherMasterBusy(h), slotTaken)
}

// The rules below are those of a repair, and of a cloud's dead worker.

func notRebooting(r *view, h plan.Host) obstacle {
	return require(!r.isRebooting(h), "it is rebooting")
}

func notInMaintenance(_ *view, h plan.Host) obstacle {
	return require(!h.Maintenance, "it is in maintenance")
}
