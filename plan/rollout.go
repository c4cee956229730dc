package plan

import (
	"fmt"
	"slices"
	"time"
)

// rollout is an outlook and an observation, with what follows from them for each host.
type rollout struct {
	State
	*Outlook
	o   Observed
	all census
	// mastersBusy means that some master has a turn, or is still to have one.
	mastersBusy bool
	// workersInTurn and workersDown count workers that are out of service, by our act and otherwise.
	workersInTurn, workersDown int
	// pausedInCordon counts those of workersInTurn that are so only on their own word: by a pause, and their Node's annotation.
	pausedInCordon int
	// arriving holds the addresses of the hosts that are being installed.
	arriving []string
}

func newRollout(k *Outlook, o Observed) *rollout {
	r := &rollout{State: k.state, Outlook: k, o: o, all: k.state.census(o)}
	for _, h := range r.Spec.Hosts {
		r.count(h)
	}
	return r
}

func (r *rollout) count(h Host) {
	_, waits := r.pending[h.ID]
	report, heard := r.o.report(h.ID)
	switch {
	case h.Role == Master:
		r.mastersBusy = r.mastersBusy || waits || r.inTurn(h) && !h.leaves()
	case r.inTurn(h):
		r.workersInTurn++
		if r.Turns[h.ID].Stage == "" && report.Paused {
			r.pausedInCordon++
		}
	case !h.leaves() && r.down(h):
		r.workersDown++
	}
	installs := heard && report.AppliedGeneration == 0 && report.Failure == nil && !r.longRegistered(h) || !heard && !r.o.silent(h.ID)
	if installs && !h.leaves() && !r.Spec.StageOnly && !r.nodeWell(h, r.o) {
		r.arriving = append(r.arriving, h.Address)
	}
}

// arrivalPatience is how long a host that has a Node is believed when it says that it is still being installed.
const arrivalPatience = 15 * time.Minute

// longRegistered is false for a while after any host is added, since one that was replaced keeps its old Node.
func (r *rollout) longRegistered(h Host) bool {
	registered := r.o.Nodes[h.NodeName].Registered
	return !registered.IsZero() && min(r.o.Now.Sub(registered), r.o.Now.Sub(r.o.Since)) > arrivalPatience
}

// inTurn lasts until the Node is uncordoned. A host that is dead and leaving takes nobody's slot.
func (r *rollout) inTurn(h Host) bool {
	if h.leaves() {
		return r.Turns[h.ID].Stage != "" && r.Turns[h.ID].Stage != Clearing && !r.dead(h)
	}
	return r.Turns[h.ID].Stage != "" || r.o.Nodes[h.NodeName].Cordoned
}

func (r *rollout) down(h Host) bool {
	return !r.nodeWell(h, r.o) || r.Repairs[h.ID].underWay(r.o.Now)
}

func (r *rollout) dead(h Host) bool { return r.o.silent(h.ID) && !r.o.Nodes[h.NodeName].Ready }

// turnChange advances a turn or else begins one, or else gives a broken master its fix without one.
// The leader goes last of the masters, which spares elections.
func (r *rollout) turnChange() (Change, bool) {
	for _, h := range r.Spec.Hosts {
		if turn := r.Turns[h.ID]; turn.Stage != "" {
			if next := r.nextStage(h, turn); next != turn.Stage {
				change := r.Advance(h.ID, next)
				change.SetTurn.Turn.Sound = turn.Sound || next == Detaching && r.o.serves(h.ID)
				if next == Detaching || next == Clearing {
					change.SetTurn.Turn.Deadline = r.o.Now.Add(departurePatience)
				}
				return change, true
			}
		}
	}
	for _, leader := range []bool{false, true} {
		for _, h := range r.Spec.Hosts {
			d, waits := r.pending[h.ID]
			switch {
			case leader != (h.ID == r.o.Leader) || r.Turns[h.ID].Stage != "":
			case h.leaves() && r.whyNotDepart(h) == "":
				return r.Advance(h.ID, Draining), true
			case waits && r.whyNotBegin(h) == "":
				change := r.Advance(h.ID, Changing)
				if d.empties {
					change = r.Advance(h.ID, Draining)
				}
				change.SetTurn.Turn.Before = r.working(h)
				return change, true
			}
		}
	}
	if fix, ok := r.settingsFix(); ok {
		return Change{SetPlans: []Plan{fix}}, true
	}
	return Change{}, false
}

func (r *rollout) nextStage(h Host, turn Turn) Stage {
	if h.leaves() {
		return r.nextDepartureStage(h, turn)
	}
	d, waits := r.pending[h.ID]
	held := r.Plans[h.ID]
	report, _ := r.o.report(h.ID)
	_, registered := r.o.Nodes[h.NodeName]
	rollback, rolledBack := r.Rollbacks[h.ID]
	switch {
	case rolledBack:
		if held.Stamp.Generation >= rollback.Generation && r.o.converged(held) && r.backInService(h) {
			return ""
		}
	case turn.Stage != Changing && (!waits || r.halted()):
		return ""
	case turn.Stage == Draining && r.o.Nodes != nil && !registered:
		return Drained
	// The upgrade came after the turn had begun.
	case turn.Stage == Drained && r.awaitsBackup(h):
	// Another master may have failed during the drain.
	case turn.Stage == Drained && !r.paused(h) && (h.Role == Worker || r.needsItsFix(h) || r.othersServe(h, r.o) && r.masterSlotFree(h, r.o)):
		return Changing
	// A drain gives up the slot, so the change under way ends first, unless it fails and needs this one.
	case turn.Stage == Changing && d.empties && !turn.Emptied && (r.o.converged(held) || report.Failure != nil):
		return Draining
	case turn.Stage == Changing && !waits && held.Awaits == "" && r.o.converged(held) && r.backInService(h):
		return ""
	}
	return turn.Stage
}

// paused passes over a worker's own pause once the operator removes it, or a worker could refuse to go.
func (r *rollout) paused(h Host) bool {
	report, _ := r.o.report(h.ID)
	return r.Paused || report.Paused && (h.Role == Master || h.Fate != Removed || h.Retires)
}

func (r *rollout) awaitsBackup(h Host) bool {
	return r.pending[h.ID].upgrades && r.Done[BackUp] != r.Spec.Image.Core
}

const outsideWindow = "the maintenance window"

// whyNotBegin says what a host's change waits for.
func (r *rollout) whyNotBegin(h Host) string {
	report, heard := r.o.report(h.ID)
	switch {
	case !heard:
		return "its agent to report"
	case r.paused(h):
		return "`sealer-seed resume`"
	case r.halted():
		return "settings that work"
	case r.Automatic && r.o.WindowClosed:
		return outsideWindow
	case r.awaitsBackup(h):
		return "a backup"
	case r.pending[h.ID].upgrades && report.Staged != r.Spec.Image.Digest:
		return "the layers of the new image"
	case h.Role == Master:
		return r.whyMasterWaits(h)
	case r.o.Nodes == nil:
		return "the API to answer"
	case r.mastersBusy:
		return "the masters to change first"
	}
	// A worker that is down already costs nothing more, and this change may be its fix.
	others := r.workersInTurn + r.workersDown
	if r.inTurn(h) {
		others--
	} else if r.down(h) {
		others = r.workersInTurn
	}
	switch budget := r.Spec.Upgrade.workerBudget(r.all.workers); {
	case others < budget && (!r.Repairs[h.ID].underWay(r.o.Now) || r.workersInTurn < budget):
		return ""
	case r.workersInTurn == 0:
		return fmt.Sprintf("workers that are down: %d, and upgrade.maxUnavailableWorker allows %d", r.workersDown, budget)
	}
	return "its turn"
}

func (r *rollout) whyMasterWaits(h Host) string {
	others := func(is func(Host) bool) bool {
		return slices.ContainsFunc(r.Spec.Masters(), func(other Host) bool { return other.ID != h.ID && is(other) })
	}
	switch {
	case r.needsItsFix(h):
	case others(func(m Host) bool { return !m.leaves() && r.inTurn(m) }) || !r.masterSlotFree(h, r.o):
		return "its turn"
	case !r.othersServe(h, r.o):
		return "the other masters to serve"
	case r.o.serves(h.ID) && others(Host.leaves):
		return "a master to leave"
	}
	return ""
}

// needsItsFix reports whether a master whose components fail may go ahead of those that wait for it to serve.
// A learner has no vote to lose. A voter's etcd may still run, so the other voters must be sound.
func (r *rollout) needsItsFix(h Host) bool {
	switch {
	case !r.failsOnItsSettings(h):
		return false
	case r.Seats[h.ID].Status == SeatLearner:
		return r.masterSlotFree(h, r.o, SeatReserved, SeatLeaving)
	}
	return r.othersServe(h, r.o) && r.masterSlotFree(h, r.o, SeatReserved)
}

// rolloutTasks empties the Nodes whose turn has begun, and gives back those whose turn is over.
func (r *rollout) rolloutTasks() (tasks []Task) {
	upgrading := false
	for _, h := range r.Spec.Hosts {
		upgrading = upgrading || r.pending[h.ID].upgrades
		switch node, registered := r.o.Nodes[h.NodeName]; {
		case !registered || r.paused(h):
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
