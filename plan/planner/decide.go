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
	if change, ok := r.stateChange(); ok {
		return Decision{Changes: []fsm.Change{change}}
	}
	room := 0
	for _, p := range r.due {
		if room <= 0 {
			d.Changes, room = append(d.Changes, fsm.Change{}), planBytesPerChange
		}
		batch := &d.Changes[len(d.Changes)-1]
		batch.SetPlans, room = append(batch.SetPlans, p), room-weight(p)
	}
	if len(d.Changes) > 0 {
		return d
	}
	if change, ok := r.addonChange(); ok {
		return Decision{Changes: []fsm.Change{change}}
	}
	return Decision{Tasks: r.dueTasks()}
}

func (r *view) stateChange() (fsm.Change, bool) {
	if !r.APIOpen && r.EtcdClusterID != 0 && r.Done[plan.PublishConfig] != "" {
		return fsm.Change{OpenAPI: true}, true
	}
	if r.AwaitsRebootstrap() && r.oldEtcdIsGone() {
		return fsm.Change{Rebootstrap: r.Restored.Generation}, true
	}
	if r.seesOwnNetwork() {
		return fsm.Change{SeeNetwork: true}, true
	}
	if change, ok := r.rollbackChange(); ok {
		return fsm.Change{RollBack: &change}, true
	}
	if change, ok := r.etcdMemberChange(); ok {
		return fsm.Change{SetEtcdMember: &change}, true
	}
	if change, ok := r.repairChange(); ok {
		return fsm.Change{SetRepair: &change}, true
	}
	if change, ok := r.slotChange(); ok {
		return change, true
	}
	return r.dropChange()
}

// weight estimates a plan's size without encoding it.
func weight(p plan.Plan) int {
	bytes := 8 << 10
	for _, step := range p.Steps {
		if step.Rootfs != nil || step.Scripts != nil {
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
