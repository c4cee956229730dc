package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// slotChange advances a rollout slot, or else hands one out, or else gives a broken master its fix without one.
func (r *view) slotChange() fsm.Change {
	for _, h := range r.Spec.Hosts {
		if change := r.advanceSlot(h); change != nil {
			return change
		}
	}
	// The leader comes last, which spares elections.
	for _, leader := range []bool{false, true} {
		for _, h := range r.Spec.Hosts {
			if leader != (h.ID == r.o.Leader) || r.Slots[h.ID].Stage != "" {
				continue
			}
			if change := r.grantSlot(h); change != nil {
				return change
			}
		}
	}
	return r.settingsFix()
}

func (r *view) advanceSlot(h plan.Host) fsm.Change {
	slot := r.Slots[h.ID]
	if slot.Stage == "" {
		return nil
	}
	if slot.Chore != "" {
		return r.advanceChore(h, slot)
	}
	nextStage := r.nextUpdateStage
	if h.Leaves() {
		nextStage = r.nextRemovalStage
	}
	next := nextStage(h, slot)
	if next == slot.Stage {
		return nil
	}
	change := r.Advance(h.ID, next)
	if next == fsm.Detaching && r.o.serves(h.ID) {
		change.Slot.WasServing = true
	}
	if next == fsm.Detaching || next == fsm.Clearing {
		change.Slot.Deadline = r.o.Now.Add(removalTimeout)
	}
	return change
}

func (r *view) grantSlot(h plan.Host) fsm.Change {
	if h.Leaves() && r.admit(removeHost, h) {
		return r.Advance(h.ID, fsm.Draining)
	}
	if h.Leaves() || h.Maintenance || !r.needsSlot(h) || !r.admit(beginUpdate, h) {
		return nil
	}
	first := fsm.Changing
	if r.pending[h.ID].drains {
		first = fsm.Draining
	}
	change := r.Advance(h.ID, first)
	change.Slot.Before = r.lastWorking(h)
	return change
}

// nextUpdateStage gives the empty stage when the host is to give up its slot.
func (r *view) nextUpdateStage(h plan.Host, slot fsm.Slot) fsm.Stage {
	held := r.Plans[h.ID]
	if rollback, rolledBack := r.Rollbacks[h.ID]; rolledBack {
		if held.Stamp.Generation >= rollback.Generation && r.o.converged(held) && r.backInService(h) {
			return ""
		}
		return slot.Stage
	}
	calledOff := !r.needsSlot(h) || r.halted()
	// A newer spec may need a drain. That gives up the slot, so the change under way ends first, unless it fails and needs the newer one.
	needsLateDrain := r.pending[h.ID].drains && !slot.WasDrained && (r.o.converged(held) || r.o.report(h.ID).Failure != nil)
	finished := !r.needsSlot(h) && held.Awaits == "" && r.o.converged(held) && r.backInService(h)
	switch {
	case slot.Stage != fsm.Changing && calledOff:
		return ""
	case slot.Stage == fsm.Draining && r.o.nodeMissing(h):
		return fsm.Drained
	case slot.Stage == fsm.Drained && r.admit(updateAfterDrain, h):
		return fsm.Changing
	case slot.Stage == fsm.Changing && needsLateDrain:
		return fsm.Draining
	case slot.Stage == fsm.Changing && finished:
		return ""
	}
	return slot.Stage
}

// rolloutTasks drains the Nodes whose slot has begun, and uncordons those whose slot is over.
func (r *view) rolloutTasks() (tasks []Task) {
	upgrading := false
	for _, h := range r.Spec.Hosts {
		upgrading = upgrading || r.pending[h.ID].upgrades
		node, registered := r.o.Nodes[h.NodeName]
		if !registered || r.paused(h) {
			continue
		}
		switch {
		case r.Slots[h.ID].Stage == fsm.Draining:
			drain := r.Spec.Upgrade.Drain
			drain.Enabled = drain.Enabled || h.Leaves()
			tasks = append(tasks, Task{Kind: plan.DrainNode, Host: h, Drain: drain})
		// Pods from one host that is removed are not to land on the next.
		case h.Removal == plan.Removed && !node.Cordoned && len(r.arriving) == 0 && r.Slots[h.ID].Stage != fsm.Clearing:
			tasks = append(tasks, Task{Kind: plan.CordonNode, Host: h})
		case node.Cordoned && r.Slots[h.ID].Stage == "" && h.Removal != plan.Removed:
			tasks = append(tasks, Task{Kind: plan.UncordonNode, Host: h})
		}
	}
	if upgrading && r.Done[plan.BackUp] != r.Spec.Image.Core && !r.Paused {
		tasks = append(tasks, Task{Kind: plan.BackUp, Digest: r.Spec.Image.Core})
	}
	return tasks
}

// imageIsEverywhere reports whether all hosts that answer run the programs of the spec's image.
func (r *view) imageIsEverywhere() bool {
	return r.AddonImage.Core == r.Spec.Image.Core || !slices.ContainsFunc(r.Spec.Hosts, func(h plan.Host) bool {
		behind := r.Plans[h.ID].Image.Core != r.Spec.Image.Core || r.passingSlot(h)
		return behind && (h.Role == plan.Master || !r.o.unreachable(h.ID))
	})
}
