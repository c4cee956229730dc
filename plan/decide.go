package plan

// A log entry takes no further plan after this many bytes, which keeps it near raft's suggested 512 KiB.
const planBytesPerChange = 256 << 10

// Decision is what the leader is to do next. It commits the changes in order;
// when there are none, it runs the tasks in order.
type Decision struct {
	Changes []Change
	Tasks   []Task
}

// Decide is the planner. Given the same state and observations it gives the same decision, and
// once the cluster matches its spec, an empty one.
func (k *Outlook) Decide(o Observed) Decision { return newRollout(k, o).decide() }

func (r *rollout) decide() (d Decision) {
	if r.Stamp.Generation == 0 {
		return d
	}
	// Plans follow from barriers, seats and turns, so those are committed first.
	if change, ok := r.stateChange(); ok {
		return Decision{Changes: []Change{change}}
	}
	room := 0
	for _, p := range r.due {
		if room <= 0 {
			d.Changes, room = append(d.Changes, Change{}), planBytesPerChange
		}
		batch := &d.Changes[len(d.Changes)-1]
		batch.SetPlans, room = append(batch.SetPlans, p), room-p.weight()
	}
	if len(d.Changes) > 0 {
		return d
	}
	if change, ok := r.addonChange(); ok {
		return Decision{Changes: []Change{change}}
	}
	return Decision{Tasks: r.dueTasks()}
}

func (r *rollout) stateChange() (Change, bool) {
	if !r.APIOpen && r.EtcdClusterID != 0 && r.Done[PublishConfig] != "" {
		return Change{OpenAPI: true}, true
	}
	if r.awaitsRefounding() && r.oldEtcdIsGone() {
		return Change{Refound: r.Restored.Generation}, true
	}
	if r.seesOwnNetwork() {
		return Change{SeeNetwork: true}, true
	}
	if change, ok := r.rollbackChange(); ok {
		return Change{RollBack: &change}, true
	}
	if change, ok := r.seatChange(); ok {
		return Change{SetSeat: &change}, true
	}
	if change, ok := r.repairChange(); ok {
		return Change{SetRepair: &change}, true
	}
	if change, ok := r.turnChange(); ok {
		return change, true
	}
	return r.dropChange()
}

// weight estimates a plan's size without encoding it.
func (p Plan) weight() int {
	bytes := 8 << 10
	for _, step := range p.Steps {
		if step.Rootfs != nil || step.Scripts != nil {
			bytes += len(encode(step))
		}
	}
	return bytes
}

func sameWork(a, b Plan) bool {
	a.Stamp = b.Stamp
	return sameJSON(a, b)
}
