// Package planner decides what the leader does next. From the replicated state and what hosts report,
// it gives each host's plan, the cluster-wide tasks and the status, and it reviews a new spec.
//
// Nothing here touches the network, the disk, a clock or randomness. Start with Decide, and admit.go.
package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// A log entry takes no further plan after this many bytes, which keeps it near raft's suggested 512 KiB.
const planBytesPerChange = 256 << 10

// Decision is what the leader is to do next. It commits the changes in order;
// when there are none, it runs the tasks in order.
type Decision struct {
	Changes []fsm.Change
	Tasks   []Task
}

// Decide is the planner. Given the same state and observations it gives the same decision, and
// once the cluster matches its spec, an empty one.
func (k *Desired) Decide(o Observed) Decision { return newView(k, o).decide() }

func (r *view) decide() (d Decision) {
	if r.Stamp.Generation == 0 {
		return d
	}
	// Plans follow from barriers, etcd's members and rollout slots, so those are committed first.
	for _, next := range []func() fsm.Change{
		r.barrierChange, r.rollbackChange, r.etcdMemberChange, r.repairChange, r.maintenanceChange, r.slotChange, r.choreChange, r.dropChange,
	} {
		if change := next(); change != nil {
			return Decision{Changes: []fsm.Change{change}}
		}
	}
	if len(r.due) > 0 {
		return Decision{Changes: batches(r.due)}
	}
	if change := r.checksChange(); change != nil {
		return Decision{Changes: []fsm.Change{change}}
	}
	if change := r.addonChange(); change != nil {
		return Decision{Changes: []fsm.Change{change}}
	}
	return Decision{Tasks: r.dueTasks()}
}

func (r *view) barrierChange() fsm.Change {
	switch {
	case !r.APIOpen && r.EtcdClusterID != 0 && r.Done[plan.PublishConfig] != "":
		return fsm.OpenAPI(true)
	case r.AwaitsRebootstrap() && r.oldEtcdIsGone():
		return fsm.Rebootstrap(r.Restored.Generation)
	case r.seesOwnNetwork():
		return fsm.SeeNetwork(true)
	}
	return nil
}

// batches spreads plans over entries of the log.
func batches(plans []plan.Plan) (changes []fsm.Change) {
	for len(plans) > 0 {
		count := 0
		for room := planBytesPerChange; room > 0 && count < len(plans); count++ {
			room -= weight(plans[count])
		}
		changes, plans = append(changes, fsm.SetPlans(plans[:count])), plans[count:]
	}
	return changes
}

// weight estimates a plan's size without encoding it.
func weight(p plan.Plan) int {
	bytes := 8<<10 + filesWeight(p)
	for _, step := range p.Steps {
		switch step.Input.(type) {
		case plan.RootfsInput, plan.ScriptsInput:
			bytes += len(values.Encode(step))
		}
	}
	return bytes
}

func sameWork(a, b plan.Plan) bool {
	a.Stamp = b.Stamp
	return values.SameJSON(a, b)
}

// oldEtcdIsGone reports whether every master has stopped its control plane, so that no old member can answer for the new etcd.
func (r *view) oldEtcdIsGone() bool {
	return !slices.ContainsFunc(r.Spec.StayingMasters(), func(h plan.Host) bool {
		held := r.Plans[h.ID]
		return held.Stamp.Generation < r.Restored.Generation || !r.o.converged(held)
	})
}
