package planner

import (
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// A host in maintenance keeps a rollout slot until the operator resumes it. So it counts against
// the quorum and the budgets as any host in a slot does, and its plan is paused.

func (s cluster) held(h plan.Host) bool { return s.Slots[h.ID].Stage == fsm.Held }

// passingSlot reports whether a host has a slot that ends by itself, as that of a host in maintenance does not.
func (s cluster) passingSlot(h plan.Host) bool { return s.Slots[h.ID].Stage != "" && !s.held(h) }

func (s cluster) anyPassingSlot() bool { return slices.ContainsFunc(s.Spec.Hosts, s.passingSlot) }

func wantsMaintenance(h plan.Host) bool { return h.Maintenance && !h.Leaves() }

// maintenanceChange comes before updates and chores. It also ends the update of a dead host, which would never give up that slot.
func (r *view) maintenanceChange() fsm.Change {
	for _, h := range r.Spec.Hosts {
		if !wantsMaintenance(h) {
			continue
		}
		switch slot := r.Slots[h.ID]; {
		case slot.Stage == "" && r.admit(beginMaintenance, h):
			change := r.AdvanceChore(h.ID, fsm.Draining)
			change.Slot.Chore = fsm.ForMaintenance
			return change
		case slot.Stage != "" && slot.Chore == "" && r.o.Nodes != nil && r.dead(h):
			return r.AdvanceChore(h.ID, "")
		}
	}
	return nil
}

func (r *view) advanceMaintenance(h plan.Host, slot fsm.Slot) fsm.Change {
	switch {
	case !wantsMaintenance(h):
		return r.AdvanceChore(h.ID, "")
	case slot.Stage == fsm.Draining && r.o.nodeMissing(h):
		return r.AdvanceChore(h.ID, fsm.Drained)
	case slot.Stage == fsm.Drained && r.admit(holdAfterDrain, h):
		return r.AdvanceChore(h.ID, fsm.Held)
	}
	return nil
}

// maintenanceConflicts also keeps masters from being removed beside one that is in maintenance.
func maintenanceConflicts(s plan.Spec) []error {
	masters := s.StayingMasters()
	out := lists.Filter(masters, wantsMaintenance)
	if len(out) == 0 || len(masters)-len(out) >= plan.Majority(len(masters)) {
		return nil
	}
	return []error{
		fmt.Errorf(
			"with %s in maintenance, etcd would lose its majority of the %d master(s); add masters, or end a maintenance with `sealer-seed resume HOST`",
			plan.NameSome(addressesOf(out)),
			len(masters),
		),
	}
}

// MayBeginMaintenance refuses a spec that newly asks for a maintenance for which the cluster has no room now.
func (k *Desired) MayBeginMaintenance(o Observed, next plan.Spec) error {
	r, members := newView(k, o), k.state.Spec.HostsByID()
	for _, h := range next.Hosts {
		if !wantsMaintenance(h) || members[h.ID].Maintenance {
			continue
		}
		reason := r.obstacleTo(beginMaintenance, h)
		if reason == slotTaken {
			reason = r.maintenanceInTheWay(h)
		}
		if reason != noObstacle {
			return fmt.Errorf("%s cannot go into maintenance now, and nothing was changed: it would have to wait for %s", h.Address, reason)
		}
	}
	return nil
}

// maintenanceInTheWay names the hosts in maintenance that leave no slot for another, however long it waits.
func (r *view) maintenanceInTheWay(h plan.Host) obstacle {
	if h.Role == plan.Master && !wantsMaintenance(h) {
		return r.untilResumed(plan.Master, "")
	}
	if h.Role == plan.Worker && r.chores.workersHeld >= workerBudget(r.Spec.Upgrade, r.workers) {
		return r.untilResumed(plan.Worker, ", or a higher upgrade.maxUnavailableWorker")
	}
	return noObstacle
}

func (r *view) untilResumed(role plan.Role, otherWay string) obstacle {
	held := lists.Filter(r.Spec.Hosts, func(h plan.Host) bool { return h.Role == role && r.held(h) })
	if len(held) == 0 {
		return noObstacle
	}
	return obstacle("the end of the maintenance of " + plan.NameSome(addressesOf(held)) + " (`sealer-seed resume HOST`)" + otherWay)
}

// describeMaintenance keeps a host in maintenance from counting as a fault, and makes one of a change that it holds up.
func (r *view) describeMaintenance(h plan.Host, status *plan.HostStatus) {
	switch slot := r.Slots[h.ID]; {
	case r.held(h):
		status.Maintenance, status.Activity, status.Failure, status.Error, status.Rollback = true, "in maintenance", nil, "", ""
		// Until its agent has the paused plan, it would still undo the operator's work.
		status.Done, status.Ready = status.Paused || !r.o.reports(h.ID), false
		status.Paused = true
	case slot.Chore == fsm.ForMaintenance:
		status.Activity, status.Done, status.Ready = string(slot.Stage), false, false
		status.Unreachable, status.Failure, status.Error = false, nil, ""
	case wantsMaintenance(h) && slot.Stage == "":
		status.Done, status.Ready = false, false
	case (r.needsSlot(h) || h.Leaves()) && slot.Stage == "" && !status.Done && status.Error == "":
		if reason := r.changeHeldUp(h); reason != noObstacle {
			status.Failure = &plan.Failure{Step: "rollout", Message: "its change waits for " + string(reason)}
			status.Error = status.Failure.Message
		}
	}
}

// changeHeldUp is maintenanceInTheWay for an update or a removal. A worker also waits for a change that a held master is still to take.
func (r *view) changeHeldUp(h plan.Host) obstacle {
	if h.Role == plan.Worker && !h.Leaves() && slices.ContainsFunc(r.Spec.Masters(), r.needsSlot) {
		if reason := r.untilResumed(plan.Master, ""); reason != noObstacle {
			return reason
		}
	}
	return r.maintenanceInTheWay(h)
}

func (r *view) maintenanceOperation() (op plan.Operation, underWay bool) {
	hosts := lists.Filter(r.Spec.Hosts, wantsMaintenance)
	op = plan.Operation{Name: plan.MaintenanceOperation, Detail: plan.NameSome(addressesOf(hosts)), Total: len(hosts)}
	for _, h := range hosts {
		reason := noObstacle
		switch slot := r.Slots[h.ID]; {
		case r.held(h):
			op.Done++
		case slot.Stage == fsm.Drained:
			reason = r.obstacleTo(holdAfterDrain, h)
		case slot.Stage == "":
			reason = r.obstacleTo(beginMaintenance, h)
		case r.o.TaskFailure != nil && r.o.TaskFailure.Step == Task{Kind: plan.DrainNode, Host: h}.String():
			op.Halted = r.o.TaskFailure.Message
		}
		if reason = r.lasting(reason, h); reason != noObstacle {
			op.Halted = h.Address + " is waiting for " + string(reason)
		}
	}
	return op, len(hosts) > 0
}

func addressesOf(hosts []plan.Host) []string {
	return lists.Map(hosts, func(h plan.Host) string { return h.Address })
}
