package planner

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// A chore is a reboot, or the restart of a component. It takes a rollout slot of its own, in which the host gets no new settings:
// the Node is drained if the host is to reboot, the order then ends the host's plan, and the slot ends once the host is back.
// The rules are in admit_chore.go, and what the status says of it in chores_status.go.

// maxBootID bounds what a report can put in the log. The kernel's has 36 characters.
const maxBootID = 64

// flagReturnTime is how soon after its reboot a new flag counts as the same one. It covers two questions to needs-restarting.
const flagReturnTime = 30 * time.Minute

func (s cluster) addChoreSteps(b *builder, h plan.Host) {
	if s.Spec.Reboot.WhenRequired {
		b.add(plan.CheckRebootFlag)
	}
	slot, request, boot := s.Slots[h.ID], s.Spec.Chore, s.Chores[h.ID].Boot
	if slot.Stage != fsm.Changing || slot.Chore == "" || slot.Withdrawn {
		return
	}
	switch {
	case slot.Chore == fsm.RequiredReboot:
		b.addWith(plan.Reboot, plan.RebootInput{Chore: slot.Chore, Boot: boot})
	case slot.Chore == request.ID && request.Restart == "":
		b.addWith(plan.Reboot, plan.RebootInput{Chore: slot.Chore, Boot: boot, Run: request.Run})
	case slot.Chore == request.ID:
		b.addWith(plan.RestartComponent, plan.ComponentInput{Chore: slot.Chore, Component: request.Restart})
	}
}

func isOrder(kind plan.StepKind) bool { return kind == plan.Reboot || kind == plan.RestartComponent }

func hasOrder(p plan.Plan) bool {
	return slices.ContainsFunc(p.Steps, func(step plan.Step) bool { return isOrder(step.Kind) })
}

// choreTally is counted once for a view.
type choreTally struct {
	// requested has the hosts of the operator's request, and owing those of them that have yet to carry it out.
	requested, owing map[string]bool
	// inChore has the hosts whose slot is for a chore, and flagStays those whose flag has outlasted a reboot.
	inChore, flagStays []plan.Host
	// workersHeld counts those in maintenance.
	workersHeld int
}

func (s cluster) tallyChores() choreTally {
	request, listed := s.Spec.Chore, map[string]bool{}
	for _, id := range request.Hosts {
		listed[id] = true
	}
	t := choreTally{requested: map[string]bool{}, owing: map[string]bool{}}
	for _, h := range s.Spec.Hosts {
		if listed[h.ID] && request.Fits(h) && !h.Leaves() && !h.Maintenance {
			t.requested[h.ID] = true
		}
		if t.requested[h.ID] && s.Chores[h.ID].Finished != request.ID {
			t.owing[h.ID] = true
		}
		if s.inChore(h) {
			t.inChore = append(t.inChore, h)
		}
		if s.Chores[h.ID].FlagStays && !h.Leaves() && !h.Maintenance {
			t.flagStays = append(t.flagStays, h)
		}
		if s.held(h) && h.Role == plan.Worker {
			t.workersHeld++
		}
	}
	return t
}

func (s cluster) inChore(h plan.Host) bool {
	chore := s.Slots[h.ID].Chore
	return chore != "" && chore != fsm.ForMaintenance
}

// reboots reports whether a chore, named as in Slot.Chore, is a reboot.
func (s cluster) reboots(chore string) bool {
	return chore == fsm.RequiredReboot || (chore == s.Spec.Chore.ID && s.Spec.Chore.Restart == "")
}

// bootOf is empty while the host's boot is not known.
func (r *view) bootOf(h plan.Host) string {
	if id := r.o.report(h.ID).Boot.ID; len(id) <= maxBootID {
		return id
	}
	return ""
}

// hasRebooted reports whether a host is in another boot than when it was given its order.
func (r *view) hasRebooted(h plan.Host) bool {
	return r.bootOf(h) != "" && r.bootOf(h) != r.Chores[h.ID].Boot
}

func (r *view) followsRebootFlag(h plan.Host) bool {
	return r.Spec.Reboot.WhenRequired && r.o.Now.Unix() >= r.Spec.RebootsPutOff && !h.Leaves() && !h.Maintenance
}

func (r *view) requiresReboot(h plan.Host) bool {
	return r.Spec.Reboot.WhenRequired && r.o.report(h.ID).Boot.RebootRequired && !h.Leaves() && !h.Maintenance
}

// dueChore names the chore that a host is to take next, with the operation that admits it. The operator's request goes first.
func (r *view) dueChore(h plan.Host) (chore string, _ operation) {
	switch {
	case r.chores.owing[h.ID]:
		return r.Spec.Chore.ID, beginChore
	case len(r.chores.owing) == 0 && r.followsRebootFlag(h) && r.requiresReboot(h):
		return fsm.RequiredReboot, beginRequiredReboot
	}
	return "", beginChore
}

// choreChange hands out a slot for a chore, or else notes that a flag which had outlasted a reboot is gone.
func (r *view) choreChange() fsm.Change {
	if change := r.returnedFlagChange(); change != nil {
		return change
	}
	for _, leader := range []bool{false, true} {
		for _, h := range r.Spec.Hosts {
			chore, op := r.dueChore(h)
			if leader != (h.ID == r.o.Leader) || chore == "" || r.Slots[h.ID].Stage != "" || !r.admit(op, h) {
				continue
			}
			change := r.AdvanceChore(h.ID, fsm.Draining)
			change.Slot.Chore = chore
			if !r.reboots(chore) {
				return r.order(h, change)
			}
			return change
		}
	}
	for _, h := range r.chores.flagStays {
		if !r.Spec.Reboot.WhenRequired || (r.o.finished(h.ID, plan.CheckRebootFlag) && !r.requiresReboot(h)) {
			change := r.AdvanceChore(h.ID, r.Slots[h.ID].Stage)
			change.Record.FlagStays = false
			return change
		}
	}
	return nil
}

// returnedFlagChange halts required reboots at a host that sets its flag anew after each boot, and so would reboot for ever.
func (r *view) returnedFlagChange() fsm.Change {
	for _, h := range r.Spec.Hosts {
		if gone := r.Chores[h.ID].FlagGone; gone != 0 && r.requiresReboot(h) && r.o.Now.Sub(time.Unix(gone, 0)) < flagReturnTime {
			change := r.AdvanceChore(h.ID, r.Slots[h.ID].Stage)
			change.Record.FlagStays, change.Record.FlagGone = true, 0
			return change
		}
	}
	return nil
}

// order keeps the boot of an earlier order for the same request, which the host may have carried out unseen.
func (r *view) order(h plan.Host, change fsm.SetChore) fsm.Change {
	change.Slot.Stage = fsm.Changing
	if chore := change.Slot.Chore; chore == fsm.RequiredReboot || chore != change.Record.Ordered {
		change.Record.Ordered, change.Record.Boot = chore, r.bootOf(h)
	}
	return change
}

// advanceChore is advanceSlot for a slot that is not for an update or a removal.
func (r *view) advanceChore(h plan.Host, slot fsm.Slot) fsm.Change {
	switch {
	case slot.Chore == fsm.ForMaintenance:
		return r.advanceMaintenance(h, slot)
	case slot.Withdrawn:
		return r.endWithdrawn(h, slot)
	case slot.Stage == fsm.Changing:
		return r.followOrder(h, slot)
	case !r.stillWanted(h, slot) || r.givesWay(h):
		return r.AdvanceChore(h.ID, "")
	case slot.Stage == fsm.Draining && r.o.nodeMissing(h):
		return r.AdvanceChore(h.ID, fsm.Drained)
	case slot.Stage == fsm.Drained && r.admit(choreAfterDrain, h):
		return r.order(h, r.AdvanceChore(h.ID, fsm.Changing))
	}
	return nil
}

// stillWanted lets no required reboot be ordered after the window has closed, as it may have during a long drain.
func (r *view) stillWanted(h plan.Host, slot fsm.Slot) bool {
	if slot.Chore != fsm.RequiredReboot {
		return slot.Chore == r.Spec.Chore.ID && r.chores.owing[h.ID]
	}
	flagGone := r.o.finished(h.ID, plan.CheckRebootFlag) && !r.requiresReboot(h)
	return r.followsRebootFlag(h) && (slot.Stage == fsm.Changing || (!r.o.WindowClosed && !flagGone))
}

// givesWay reports whether a chore's slot stands in the way of a repair: of this host, by new settings, or of another master.
func (r *view) givesWay(h plan.Host) bool {
	fails := func(m plan.Host) bool {
		return r.EtcdMembers[m.ID].Running() && !r.upholdsEtcd(m.ID) && (r.o.unreachable(m.ID) || r.o.report(m.ID).Failure != nil)
	}
	return r.awaitsItsFix(h) || (h.Role == plan.Master && r.anyOtherMaster(h, fails))
}

// awaitsItsFix reports whether a host is in trouble, and the spec has new settings for it.
func (r *view) awaitsItsFix(h plan.Host) bool {
	failure := r.o.report(h.ID).Failure
	return r.needsSlot(h) && (r.staysNotReady(h) || (failure != nil && !isOrder(plan.StepKind(failure.Step))))
}

func (r *view) followOrder(h plan.Host, slot fsm.Slot) fsm.Change {
	held := r.Plans[h.ID]
	switch {
	case !r.stillWanted(h, slot):
		return r.withdraw(h)
	case hasOrder(held) && r.o.converged(held) && r.backInService(h) && (!r.reboots(slot.Chore) || r.hasRebooted(h)):
		change := r.AdvanceChore(h.ID, "")
		change.Record.FlagStays = slot.Chore == fsm.RequiredReboot && r.requiresReboot(h)
		if slot.Chore != fsm.RequiredReboot {
			change.Record.Finished = slot.Chore
		} else if !change.Record.FlagStays {
			change.Record.FlagGone = r.o.Now.Unix()
		}
		return change
	case r.o.reports(h.ID) && !r.o.report(h.ID).Boot.Busy && r.givesWay(h):
		return r.withdraw(h)
	}
	return nil
}

func (r *view) withdraw(h plan.Host) fsm.Change {
	change := r.AdvanceChore(h.ID, fsm.Changing)
	change.Slot.Withdrawn = true
	return change
}

// endWithdrawn keeps the slot until the host has a plan without the order, and is not going down all the same.
// It does not wait for a dead host if the chore is off, nor for the word of a worker that is to be removed.
func (r *view) endWithdrawn(h plan.Host, slot fsm.Slot) fsm.Change {
	held, report := r.Plans[h.ID], r.o.report(h.ID)
	obeyed := !hasOrder(held) && report.Stamp == held.Stamp && !report.Boot.Busy
	if obeyed || (r.dead(h) && !r.stillWanted(h, slot)) || (h.Leaves() && h.Role == plan.Worker) {
		return r.AdvanceChore(h.ID, "")
	}
	return nil
}

// isRebooting is true from the order to reboot until the host reports another boot, or has stayed away too long.
func (r *view) isRebooting(h plan.Host) bool {
	slot := r.Slots[h.ID]
	return r.inChore(h) && slot.Stage == fsm.Changing && slot.WasDrained && !r.hasRebooted(h) && !r.staysAway(h)
}

// handOverBeforeGoingOff moves raft's lead off a master that is about to reboot, or may be switched off.
func (r *view) handOverBeforeGoingOff(leader plan.Host, heirs []plan.Host) []Task {
	if !r.held(leader) && (!r.isRebooting(leader) || !r.o.reports(leader.ID)) {
		return nil
	}
	for _, heir := range heirs {
		if r.Slots[heir.ID].Stage == "" && !heir.Maintenance {
			return []Task{{Kind: plan.HandOver, Host: heir}}
		}
	}
	return nil
}

// narrateChore gives the text of a change's event, if it has one.
func narrateChore(s cluster, c fsm.SetChore) string {
	was, is := s.Slots[c.HostID], c.Slot
	switch {
	case is.Withdrawn && !was.Withdrawn:
		return "its order to reboot or restart is withdrawn"
	case c.Record.FlagStays && !s.Chores[c.HostID].FlagStays:
		return "has rebooted, and its system still requires a reboot"
	case is.Stage == was.Stage:
		return ""
	case is.Stage == fsm.Draining && is.Chore == fsm.RequiredReboot:
		return "its system requires a reboot, so its Node is being drained"
	case is.Stage == fsm.Held:
		return "is in maintenance"
	case is.Stage == fsm.Changing && s.reboots(is.Chore):
		return "is to reboot"
	case is.Stage == fsm.Changing:
		return "is to restart " + s.Spec.Chore.Restart
	case was.Stage == fsm.Held:
		return "is out of maintenance"
	case was.Stage == fsm.Changing && !was.Withdrawn:
		return "is back in service"
	}
	return stageEvents[is.Stage]
}
