package plan

import (
	"encoding/json"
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
	if h, ok := s.nextToSeat(o); ok {
		return Decision{Changes: []Change{{SetSeat: &SetSeat{HostID: h.ID, Seat: Seat{Status: SeatReserved}}}}}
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

// duePlans lists the plans that differ from the committed ones and may go out now.
func (s State) duePlans(o Observed) []Plan {
	var due []Plan
	slotTaken := false
	for _, h := range s.Spec.Hosts {
		held, next := s.Plans[h.ID], s.planFor(h)
		if held.Stamp.Generation == next.Stamp.Generation && sameWork(held, next) {
			continue
		}
		// A host that holds the slot keeps it, and can still be sent its fix.
		next.HoldsSlot = held.HoldsSlot && !o.converged(held)
		if s.APIOpen && restartsControlPlane(held, next) && !next.HoldsSlot {
			if slotTaken || !s.mayDisrupt(h, o) {
				continue
			}
			slotTaken, next.HoldsSlot = true, true
		}
		due = append(due, next)
	}
	return due
}

// mayDisrupt allows one master at a time to restart, and only while all others serve.
func (s State) mayDisrupt(h Host, o Observed) bool {
	for _, other := range s.Spec.Masters() {
		if other.ID == h.ID || s.Seats[other.ID].InitialCluster == "" {
			continue
		}
		if !o.converged(s.Plans[other.ID]) {
			return false
		}
	}
	return true
}

func restartsControlPlane(held, next Plan) bool {
	before, serving := held.Step(WriteControlPlane)
	after, _ := next.Step(WriteControlPlane)
	return serving && !sameJSON(before, after)
}

func sameWork(a, b Plan) bool {
	a.Stamp, a.HoldsSlot = b.Stamp, b.HoldsSlot
	return sameJSON(a, b)
}

// sameJSON compares values as they are stored, where empty and absent are one.
func sameJSON(a, b any) bool { return string(encode(a)) == string(encode(b)) }

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("the types of this package always encode: " + err.Error())
	}
	return data
}

// nextToSeat picks a later master that is ready to start etcd, when no other is joining.
func (s State) nextToSeat(o Observed) (Host, bool) {
	if !s.APIOpen {
		return Host{}, false
	}
	if _, _, joining := s.joiningMaster(); joining {
		return Host{}, false
	}
	for _, h := range s.Spec.Masters() {
		if _, seated := s.Seats[h.ID]; !seated && o.Raft[h.ID] && o.finished(h.ID, ServeAPIProxy) {
			return h, true
		}
	}
	return Host{}, false
}

func (s State) joiningMaster() (Host, Seat, bool) {
	for _, h := range s.Spec.Masters() {
		if seat, ok := s.Seats[h.ID]; ok && seat.Status != SeatVoter {
			return h, seat, true
		}
	}
	return Host{}, Seat{}, false
}
