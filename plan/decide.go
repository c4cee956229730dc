package plan

import (
	"encoding/json"
	"reflect"
	"slices"
)

// plansPerChange keeps a log entry well below raft's suggested 512 KiB.
const plansPerChange = 32

// Decision is what the leader is to do next. It commits the changes in order;
// when there are none, it runs the tasks in order.
type Decision struct {
	Changes []Change
	Tasks   []Task
}

// Decide is the planner. Given the same arguments it gives the same decision, and
// once the cluster matches its spec, an empty one.
func Decide(s State, o Observed) Decision {
	if s.Stamp.Generation == 0 {
		return Decision{}
	}
	// Plans follow from barriers and seats, so those are committed first.
	if !s.APIOpen && s.EtcdClusterID != 0 && s.Done[PublishConfig] != "" {
		return Decision{Changes: []Change{{OpenAPI: true}}}
	}
	if change, ok := s.seatChange(o); ok {
		return Decision{Changes: []Change{{SetSeat: &change}}}
	}
	if change, ok := s.repairChange(o); ok {
		return Decision{Changes: []Change{{SetRepair: &change}}}
	}
	var d Decision
	for batch := range slices.Chunk(s.duePlans(o), plansPerChange) {
		d.Changes = append(d.Changes, Change{SetPlans: batch})
	}
	if len(d.Changes) == 0 {
		d.Tasks = s.dueTasks(o)
	}
	return d
}

// duePlans lists the plans that differ from the committed ones.
func (s State) duePlans(o Observed) []Plan {
	var due []Plan
	slotTaken, masterIPs := false, s.masterIPs()
	for _, h := range s.Spec.Hosts {
		held, next := s.Plans[h.ID], s.planFor(h, masterIPs)
		// A host that holds the slot keeps it, and can still be sent its fix.
		// Its release is committed too: the report that ends it dies with the leader.
		next.HoldsSlot = held.HoldsSlot && !o.converged(held)
		if before, changes := changesControlPlane(held, next); changes && s.APIOpen && !next.HoldsSlot {
			if !slotTaken && s.othersServe(h, o) && s.masterSlotFree(h, o) {
				slotTaken, next.HoldsSlot = true, true
			} else {
				next.Steps[slices.IndexFunc(next.Steps, func(step Step) bool { return step.Kind == WriteControlPlane })] = before
				next.Awaits = BarrierSlot
			}
		}
		if held.Stamp.Generation != next.Stamp.Generation || !sameWork(held, next) {
			due = append(due, next)
		}
	}
	return due
}

func (s State) othersServe(h Host, o Observed) bool {
	return !slices.ContainsFunc(s.Spec.Masters(), func(other Host) bool {
		return other.ID != h.ID && s.Seats[other.ID].running() && !o.serves(other.ID)
	})
}

// masterSlotFree reports whether no other master is being changed, repaired or seated.
// Seats with a harmless status do not count.
func (s State) masterSlotFree(h Host, o Observed, harmless ...SeatStatus) bool {
	return !slices.ContainsFunc(s.Spec.Masters(), func(other Host) bool {
		seat, seated := s.Seats[other.ID]
		moving := seated && seat.Status != SeatVoter && !slices.Contains(harmless, seat.Status)
		held := s.Plans[other.ID]
		return other.ID != h.ID && (moving || held.HoldsSlot && !o.converged(held) || s.Repairs[other.ID].underWay(o.Now))
	})
}

// changesControlPlane also returns the step that the host runs now.
func changesControlPlane(held, next Plan) (Step, bool) {
	before, running := held.Step(WriteControlPlane)
	after, stays := next.Step(WriteControlPlane)
	return before, running && stays && *before.Etcd == *after.Etcd && !sameJSON(before, after)
}

func sameWork(a, b Plan) bool {
	a.Stamp = b.Stamp
	return sameJSON(a, b)
}

// sameJSON compares values as they are stored, where empty and absent are one.
func sameJSON(a, b any) bool {
	return reflect.DeepEqual(a, b) || string(encode(a)) == string(encode(b))
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("the types of this package always encode: " + err.Error())
	}
	return data
}
