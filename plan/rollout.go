package plan

import "slices"

// turnChange advances a rollout slot, or else hands one out, or else gives a broken master its fix without one.
func (r *rollout) turnChange() (Change, bool) {
	for _, h := range r.Spec.Hosts {
		if change, ok := r.advanceSlot(h); ok {
			return change, true
		}
	}
	// The leader comes last, which spares elections.
	for _, leader := range []bool{false, true} {
		for _, h := range r.Spec.Hosts {
			if leader != (h.ID == r.o.Leader) || r.Turns[h.ID].Stage != "" {
				continue
			}
			if change, ok := r.grantSlot(h); ok {
				return change, true
			}
		}
	}
	if fix, ok := r.settingsFix(); ok {
		return Change{SetPlans: []Plan{fix}}, true
	}
	return Change{}, false
}

func (r *rollout) advanceSlot(h Host) (Change, bool) {
	turn := r.Turns[h.ID]
	if turn.Stage == "" {
		return Change{}, false
	}
	nextStage := r.nextUpdateStage
	if h.leaves() {
		nextStage = r.nextDepartureStage
	}
	next := nextStage(h, turn)
	change := r.Advance(h.ID, next)
	if next == Detaching && r.o.serves(h.ID) {
		change.SetTurn.Turn.Sound = true
	}
	if next == Detaching || next == Clearing {
		change.SetTurn.Turn.Deadline = r.o.Now.Add(departurePatience)
	}
	return change, next != turn.Stage
}

func (r *rollout) grantSlot(h Host) (Change, bool) {
	if h.leaves() {
		return r.Advance(h.ID, Draining), r.admit(removeHost, h)
	}
	if !r.needsSlot(h) || !r.admit(beginUpdate, h) {
		return Change{}, false
	}
	first := Changing
	if r.pending[h.ID].empties {
		first = Draining
	}
	change := r.Advance(h.ID, first)
	change.SetTurn.Turn.Before = r.working(h)
	return change, true
}

// nextUpdateStage gives the empty stage when the host is to give up its slot.
func (r *rollout) nextUpdateStage(h Host, turn Turn) Stage {
	held := r.Plans[h.ID]
	report, _ := r.o.report(h.ID)
	if rollback, rolledBack := r.Rollbacks[h.ID]; rolledBack {
		if held.Stamp.Generation >= rollback.Generation && r.o.converged(held) && r.backInService(h) {
			return ""
		}
		return turn.Stage
	}
	calledOff := !r.needsSlot(h) || r.halted()
	// A newer spec may need a drain. That gives up the slot, so the change under way ends first, unless it fails and needs the newer one.
	needsLateDrain := r.pending[h.ID].empties && !turn.Emptied && (r.o.converged(held) || report.Failure != nil)
	finished := !r.needsSlot(h) && held.Awaits == "" && r.o.converged(held) && r.backInService(h)
	switch {
	case turn.Stage != Changing && calledOff:
		return ""
	case turn.Stage == Draining && r.o.nodeMissing(h):
		return Drained
	case turn.Stage == Drained && r.admit(updateAfterDrain, h):
		return Changing
	case turn.Stage == Changing && needsLateDrain:
		return Draining
	case turn.Stage == Changing && finished:
		return ""
	}
	return turn.Stage
}

// rolloutTasks empties the Nodes whose turn has begun, and gives back those whose turn is over.
func (r *rollout) rolloutTasks() (tasks []Task) {
	upgrading := false
	for _, h := range r.Spec.Hosts {
		upgrading = upgrading || r.pending[h.ID].upgrades
		node, registered := r.o.Nodes[h.NodeName]
		if !registered || r.paused(h) {
			continue
		}
		switch {
		case r.Turns[h.ID].Stage == Draining:
			drain := r.Spec.Upgrade.Drain
			drain.Enabled = drain.Enabled || h.leaves()
			tasks = append(tasks, Task{Kind: DrainNode, Host: h, Drain: drain})
		// Pods from one host that is removed are not to land on the next.
		case h.Fate == Removed && !node.Cordoned && len(r.arriving) == 0 && r.Turns[h.ID].Stage != Clearing:
			tasks = append(tasks, Task{Kind: CordonNode, Host: h})
		case node.Cordoned && r.Turns[h.ID].Stage == "" && h.Fate != Removed:
			tasks = append(tasks, Task{Kind: UncordonNode, Host: h})
		}
	}
	if upgrading && r.Done[BackUp] != r.Spec.Image.Core && !r.Paused {
		tasks = append(tasks, Task{Kind: BackUp, Digest: r.Spec.Image.Core})
	}
	return tasks
}

// imageIsEverywhere reports whether all hosts that answer run the programs of the spec's image.
func (r *rollout) imageIsEverywhere() bool {
	return r.AddonImage.Core == r.Spec.Image.Core || !slices.ContainsFunc(r.Spec.Hosts, func(h Host) bool {
		behind := r.Plans[h.ID].Image.Core != r.Spec.Image.Core || r.Turns[h.ID].Stage != ""
		return behind && (h.Role == Master || !r.o.silent(h.ID))
	})
}
