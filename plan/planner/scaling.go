package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// Demand is what the pods ask of the workers.
type Demand struct {
	// Missing is how many new workers would hold the pods that cannot be scheduled.
	Missing int
	// Spare names the Nodes that are little used, and whose pods could all move.
	Spare []string
	// HoldsData names the Nodes to which a volume is tied.
	HoldsData []string
	// DisksAtRisk says, by address, why a dead worker's data disks cannot be kept.
	DisksAtRisk map[string]string
}

// WorkersSince is, by agent ID, since when the workers have been dead or spare.
type WorkersSince struct{ Dead, Spare map[string]time.Time }

// Scaling is what the leader is to do about its workers.
type Scaling struct {
	Changes []fsm.Change
	// Reason says why, for the record. Warning is about what is not done.
	Reason, Warning string
	// Host is the address of the one worker that the changes concern, if there is one.
	Host string
	// KeepDisks means that Host is dead, and that the changes may be committed only once its data disks are sure to outlive it.
	KeepDisks bool
	// Since is for the next decision.
	Since WorkersSince
}

// DecideScaling changes one thing at a time. o.Nodes must be known.
func (k *Desired) DecideScaling(o Observed, demand Demand, before WorkersSince) Scaling {
	r, cloud := newView(k, o), k.state.Spec.Cloud
	r.demand = demand
	d := Scaling{Since: WorkersSince{Dead: map[string]time.Time{}, Spare: map[string]time.Time{}}}
	var workers []plan.Host
	for _, h := range r.Spec.Hosts {
		switch {
		case h.Role != plan.Worker || h.Leaves():
			continue
		case r.dead(h):
			d.Since.Dead[h.ID] = cmp.Or(before.Dead[h.ID], o.Now)
		case slices.Contains(demand.Spare, h.NodeName) && demand.Missing == 0:
			d.Since.Spare[h.ID] = cmp.Or(before.Spare[h.ID], o.Now)
		}
		workers = append(workers, h)
	}
	if r.Paused || r.settleScaling(&d) {
		return d
	}
	if !r.Spec.ReportOnly && r.retireDead(&d, workers) {
		return d
	}
	if !r.Spec.ReportOnly && r.refillPool(&d, workers) {
		return d
	}
	// The rest concerns only the workers of spec.nodes.
	workers = slices.DeleteFunc(workers, func(h plan.Host) bool { return r.Spec.MadeFor(h) != "" })
	alive := slices.DeleteFunc(slices.Clone(workers), r.dead)
	wanted := len(workers)
	if cloud.Scale.IdleAfter > 0 {
		wanted, d.Reason = min(wanted+demand.Missing, cloud.Scale.Max), "pods cannot be scheduled"
	}
	if wanted < cloud.Scale.Min && (!r.Spec.ReportOnly || cloud.Scale.IdleAfter > 0) {
		wanted, d.Reason = cloud.Scale.Min, fmt.Sprintf("the cluster is to have %d", cloud.Scale.Min)
	}
	if wanted > len(workers) {
		r.addWorkers(&d, "", wanted-len(workers))
		return d
	}
	for _, h := range slices.Backward(workers) {
		since, spare := d.Since.Spare[h.ID]
		idle := spare && cloud.Scale.IdleAfter > 0 && o.Now.Sub(since) >= cloud.Scale.IdleAfter
		aboveMinimum := len(alive) > cloud.Scale.Min
		if idle && aboveMinimum && r.admit(removeIdleWorker, h) {
			d.Changes, d.Host, d.Reason = r.withRemoval(h, plan.Removed), h.Address, "remove "+h.Address+", which has long been idle"
			break
		}
	}
	return d
}

// settleScaling reports whether earlier work is still under way, and ends what is over.
func (r *view) settleScaling(d *Scaling) (busy bool) {
	for _, name := range slices.Sorted(maps.Keys(r.PendingInstances)) {
		ready, expired := r.o.Nodes[name].Ready && r.Spec.HasAddress(name), r.o.Now.After(r.PendingInstances[name].Expires)
		if ready || expired {
			d.Changes, d.Reason = []fsm.Change{fsm.SetPendingInstance{Name: name}}, name+" is Ready"
			if !ready {
				d.Reason = name + " was not Ready in time"
			}
			return true
		}
	}
	for _, h := range r.Spec.Hosts {
		stuck := r.o.TaskFailure != nil && r.o.TaskFailure.Step == Task{Kind: plan.DrainNode, Host: h}.String()
		if h.Retires && r.Slots[h.ID].Stage == fsm.Draining && stuck {
			d.Changes, d.Host, d.Reason = r.withRemoval(h, ""), h.Address, "keep "+h.Address+", which does not drain"
			return true
		}
		busy = busy || h.Leaves()
	}
	return busy || len(r.PendingInstances) > 0 || len(r.arriving) > 0
}

// retireDead stops when much has failed at once, and never deletes a disk that a volume is on.
func (r *view) retireDead(d *Scaling, workers []plan.Host) bool {
	for _, h := range workers {
		since, dead := d.Since.Dead[h.ID]
		if !dead || r.o.Now.Sub(since) < r.Spec.Cloud.ReplaceAfter {
			continue
		}
		switch count, why := len(d.Since.Dead), r.obstacleTo(replaceDeadWorker, h); {
		case count > 1 && 2*count > len(workers):
			d.Warning = fmt.Sprintf("%d of %d workers are dead, so none is replaced", count, len(workers))
		case why != noObstacle:
			d.Warning = h.Address + " is dead, and is not replaced as " + string(why)
		default:
			d.Changes, d.Host, d.Reason = r.withRemoval(h, plan.Removed), h.Address, "replace "+h.Address+", which stays dead"
			d.KeepDisks = true
			return true
		}
	}
	return false
}

// refillPool replaces the workers that a pool has lost.
func (r *view) refillPool(d *Scaling, workers []plan.Host) bool {
	for _, pool := range r.Spec.Pools {
		has := slices.DeleteFunc(slices.Clone(workers), func(h plan.Host) bool { return h.Pool != pool.Name })
		if len(has) < pool.Count {
			d.Reason = fmt.Sprintf("the pool %s is to have %d", pool.Name, pool.Count)
			r.addWorkers(d, pool.Name, pool.Count-len(has))
			return true
		}
	}
	return false
}

// addWorkers gives each name the generation, so that no host has had it.
func (r *view) addWorkers(d *Scaling, pool string, count int) {
	taken := map[int]bool{}
	for _, h := range r.Spec.Hosts {
		if slot, ok := plan.ParseInstanceName(r.Spec.Name, h.Address); ok && slot.Role == plan.Worker && slot.Pool == pool {
			taken[slot.Number] = true
		}
	}
	for number := 1; len(d.Changes) < count; number++ {
		name := plan.InstanceName{Role: plan.Worker, Pool: pool, Number: number, Serial: int(r.Stamp.Generation)}.In(r.Spec.Name)
		if !taken[number] && !slices.Contains(r.Retired, name) {
			pending := fsm.PendingInstance{Expires: r.o.Now.Add(fsm.JoinTimeout).UTC()}
			d.Changes = append(d.Changes, fsm.SetPendingInstance{Name: name, PendingInstance: pending})
		}
	}
	d.Reason = fmt.Sprintf("add %d worker(s), as %s", count, d.Reason)
}

func (r *view) withRemoval(h plan.Host, removal plan.Removal) []fsm.Change {
	h.Removal, h.Retires = removal, removal != ""
	return []fsm.Change{r.WithHost(h)}
}
