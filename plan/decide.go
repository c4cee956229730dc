package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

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
	if r.awaitsRefounding() && r.oldEtcdIsGone(r.o) {
		return Change{Refound: r.Restored.Generation}, true
	}
	if change, ok := r.seatChange(r.o); ok {
		return Change{SetSeat: &change}, true
	}
	if change, ok := r.repairChange(r.o, r.all); ok {
		return Change{SetRepair: &change}, true
	}
	if change, ok := r.turnChange(); ok {
		return change, true
	}
	return r.dropChange()
}

// upholdsEtcd is serves, but also true of a master that has stopped only its API server, to leave.
func (s State) upholdsEtcd(id string, o Observed) bool {
	if turn := s.Turns[id]; turn.Stage.final() {
		_, heard := o.report(id)
		return heard && turn.Stage == Detaching && turn.Sound
	}
	return o.serves(id)
}

func (s State) othersServe(h Host, o Observed) bool {
	return !slices.ContainsFunc(s.Spec.Masters(), func(other Host) bool {
		return other.ID != h.ID && s.Seats[other.ID].running() && !s.upholdsEtcd(other.ID, o)
	})
}

// masterSlotFree reports whether no other master is being changed, repaired or seated.
// Seats with a harmless status do not count, nor do masters that leave, who wait for all others.
func (s State) masterSlotFree(h Host, o Observed, harmless ...SeatStatus) bool {
	return !slices.ContainsFunc(s.Spec.stayingMasters(), func(other Host) bool {
		seat, seated := s.Seats[other.ID]
		moving := seated && seat.Status != SeatVoter && !slices.Contains(harmless, seat.Status)
		// The turn of a master with no member cannot end before it has one, which may need this slot.
		changing := s.Turns[other.ID].Stage == Changing && seat.running()
		return other.ID != h.ID && (moving || changing || s.Repairs[other.ID].underWay(o.Now))
	})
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

func digestOf(values ...any) string { return fmt.Sprintf("%x", sha256.Sum256(encode(values)))[:32] }
