package planner

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// arrivalTimeout is how long a host that has a Node is believed when it says that it is still being installed.
const arrivalTimeout = 15 * time.Minute

// view is all that the planner decides from: the state, the plans that follow from it, and what the leader observes.
type view struct {
	cluster
	*Desired
	o Observed
	// demand is set only for decisions about a cloud's workers.
	demand Demand

	// The rest is counted once, for all the decisions about each host.
	hostsFailing, workers, workersUnderRepair int
	// mastersBusy means that some master has a rollout slot, or is still to have one.
	mastersBusy bool
	// workersInSlot counts the workers that we have taken out of service, and workersDown those that are out otherwise.
	workersInSlot, workersDown int
	// pausedInCordon counts those of workersInSlot that are so only on their own word: by a pause, and their Node's annotation.
	pausedInCordon int
	// arriving holds the addresses of the hosts that are being installed.
	arriving []string
	chores   choreTally
}

func newView(k *Desired, o Observed) *view {
	r := &view{cluster: k.state, Desired: k, o: o, chores: k.state.tallyChores()}
	for _, h := range r.Spec.Hosts {
		if h.Role == plan.Master {
			r.mastersBusy = r.mastersBusy || r.needsSlot(h) || (r.inSlot(h) && !h.Leaves() && !r.held(h))
		} else {
			r.countWorker(h)
		}
		if h.Leaves() {
			continue
		}
		if !o.reports(h.ID) || !r.nodeReady(h, o) {
			r.hostsFailing++
		}
		if r.installing(h) && !r.Spec.StageOnly && !r.nodeReady(h, o) {
			r.arriving = append(r.arriving, h.Address)
		}
	}
	return r
}

func (r *view) countWorker(h plan.Host) {
	r.workers++
	if r.underRepair(h) {
		r.workersUnderRepair++
	}
	switch {
	case r.inSlot(h):
		r.workersInSlot++
		if r.o.report(h.ID).Paused && r.Slots[h.ID].Stage == "" {
			r.pausedInCordon++
		}
	case !h.Leaves() && r.down(h):
		r.workersDown++
	}
}

// installing is also true of a host that has not yet had the time to report.
func (r *view) installing(h plan.Host) bool {
	report := r.o.report(h.ID)
	if !r.o.reports(h.ID) {
		return !r.o.unreachable(h.ID)
	}
	return report.AppliedGeneration == 0 && report.Failure == nil && !r.longRegistered(h)
}

// longRegistered is false for a while after any host is added, since one that was replaced keeps its old Node.
func (r *view) longRegistered(h plan.Host) bool {
	registered := r.o.Nodes[h.NodeName].Registered
	return !registered.IsZero() && min(r.o.Now.Sub(registered), r.o.Now.Sub(r.o.Since)) > arrivalTimeout
}

// needsSlot reports whether the spec has a change for a host that disrupts it.
func (r *view) needsSlot(h plan.Host) bool {
	return r.pending[h.ID].needsSlot
}

// inSlot reports whether a host holds a rollout slot, which it does until its Node is uncordoned.
// A dead host that is being removed holds none.
func (r *view) inSlot(h plan.Host) bool {
	stage := r.Slots[h.ID].Stage
	if h.Leaves() {
		return stage != "" && stage != fsm.Clearing && !r.dead(h)
	}
	return stage != "" || r.o.Nodes[h.NodeName].Cordoned
}

func (r *view) underRepair(h plan.Host) bool { return r.Repairs[h.ID].UnderWay(r.o.Now) }

func (r *view) down(h plan.Host) bool { return !r.nodeReady(h, r.o) || r.underRepair(h) }

func (r *view) dead(h plan.Host) bool { return r.o.unreachable(h.ID) && !r.o.Nodes[h.NodeName].Ready }

// paused ignores a worker's own pause once the operator removes it. Otherwise a worker could refuse to go.
func (r *view) paused(h plan.Host) bool {
	removedByOperator := h.Role == plan.Worker && h.Removal == plan.Removed && !h.Retires
	return r.Paused || r.held(h) || (r.o.report(h.ID).Paused && !removedByOperator)
}

// upholdsEtcd reports whether a master's etcd member is known to run: the master serves, or has stopped only its API server, to leave.
func (r *view) upholdsEtcd(id string) bool {
	if slot := r.Slots[id]; slot.Stage.Final() {
		return r.o.reports(id) && slot.Stage == fsm.Detaching && slot.WasServing
	}
	return r.o.serves(id)
}

func (r *view) servingMasters() []plan.Host {
	return slices.DeleteFunc(r.Spec.Masters(), func(h plan.Host) bool {
		return !r.o.Raft[h.ID] || !r.o.serves(h.ID) || r.Slots[h.ID].Stage.Final()
	})
}
