package plan

import (
	"fmt"
	"slices"
	"time"
)

// Event is one thing that happened to a cluster or on a host.
type Event struct {
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind,omitempty"`
	// Host is the address of the host concerned, if there is one.
	Host string `json:"host,omitempty"`
	// By is who asked for it, as their seed said.
	By      string   `json:"by,omitempty"`
	Text    string   `json:"text"`
	Details []string `json:"details,omitempty"`
}

// EventKind says what brought an event about.
type EventKind string

// The kinds of event.
const (
	// EventOperator is a command of the seed's.
	EventOperator EventKind = "operator"
	// EventRollout is a stage on the way to a spec.
	EventRollout EventKind = "rollout"
	// EventAutomatic is the leader's own change of the spec.
	EventAutomatic EventKind = "automatic"
	EventRepair    EventKind = "repair"
	EventFailure   EventKind = "failure"
)

const keptEvents = 1000

// These keep an event small, whatever the size of the cluster.
const (
	maxDetails      = 20
	maxDetailLength = 400
)

// History is a cluster's latest events, oldest first. It is never changed in place.
type History []Event

// With adds an event. When there are too many it forgets the oldest of the commonest kind, so that one
// rollout over many hosts does not erase who asked for it.
func (h History) With(e Event) History {
	next := append(slices.Clone(h), e)
	if len(next) <= keptEvents {
		return next
	}
	count, commonest := map[EventKind]int{}, e.Kind
	for _, kept := range next {
		if count[kept.Kind]++; count[kept.Kind] > count[commonest] {
			commonest = kept.Kind
		}
	}
	oldest := slices.IndexFunc(next, func(kept Event) bool { return kept.Kind == commonest })
	return slices.Delete(next, oldest, oldest+1)
}

// AppliedEvent is the event of an operator's spec.
func AppliedEvent(generation uint64, review Review, restore *Restore) Event {
	e := Event{Kind: EventOperator, Text: fmt.Sprintf("applied generation %d", generation)}
	if restore != nil {
		e.Text = fmt.Sprintf("restored a backup, as generation %d", generation)
	}
	lines := review.Summary()
	for _, line := range lines[:min(len(lines), maxDetails)] {
		e.Details = append(e.Details, fmt.Sprintf("%.*s", maxDetailLength, line))
	}
	if more := len(lines) - maxDetails; more > 0 {
		e.Details = append(e.Details, fmt.Sprintf("and %d more", more))
	}
	return e
}

// Narrate gives the event of a change that the leader has decided from this state and these Nodes, if it is worth one.
func (s State) Narrate(c Change, nodes map[string]Node) (Event, bool) {
	about := func(id string, kind EventKind, text string) (Event, bool) {
		h, _ := s.Spec.Host(id)
		return Event{Kind: kind, Host: h.Address, Text: text}, text != ""
	}
	switch {
	case c.OpenAPI:
		return Event{Kind: EventRollout, Text: "the API answers, and nodes may join"}, true
	case c.SetRepair != nil:
		h, _ := s.Spec.Host(c.SetRepair.HostID)
		_, registered := nodes[h.NodeName]
		return about(h.ID, EventRepair, c.SetRepair.Repair.narrate(registered))
	case c.SetSeat != nil && c.SetSeat.Seat.Status != s.Seats[c.SetSeat.HostID].Status:
		switch c.SetSeat.Seat.Status {
		case SeatLeaving:
			return about(c.SetSeat.HostID, EventRepair, "replace its etcd member, whose data is lost or corrupt, or which cannot join")
		case SeatVoter:
			return about(c.SetSeat.HostID, EventRollout, "its etcd member has caught up, and votes")
		}
	case c.RollBack != nil:
		return about(c.RollBack.HostID, EventFailure, "goes back to the settings that it had, and the rollout halts: "+c.RollBack.Cause.String())
	case c.SetTurn != nil:
		return about(c.SetTurn.HostID, EventRollout, stageEvents[c.SetTurn.Turn.Stage])
	case c.DropHost != "":
		h, _ := s.Spec.Host(c.DropHost)
		return about(h.ID, EventRollout, "was "+string(h.Fate))
	case c.SetAddon != nil && c.SetAddon.Record.Ready && !s.Addons[c.SetAddon.Name].Ready:
		return Event{Kind: EventRollout, Text: c.SetAddon.Name + " is in place"}, true
	case c.FinishTask != nil && c.FinishTask.Kind == BackUp:
		return Event{Kind: EventRollout, Text: "took the backup that comes before an upgrade"}, true
	}
	return Event{}, false
}

var stageEvents = map[Stage]string{
	Draining: "its Node is being emptied",
	Changing: "its turn to change begins",
	Detached: "has left etcd",
	"":       "its turn is over",
}

func (r Repair) narrate(registered bool) string {
	if r.Tries == 0 {
		return "its Node is well again"
	}
	services := []string{"the kubelet", "the kubelet and containerd", "the kubelet, containerd and the node services"}[min(max(r.Rung, 1), maxTries)-1]
	cause := "is missing"
	if registered {
		cause = "is not Ready"
	}
	return fmt.Sprintf("restart %s, as its Node %s (try %d of %d)", services, cause, r.Tries, maxTries)
}

// Event is the event of a step's or a task's first failure.
func (f Failure) Event(at time.Time) Event {
	return Event{Time: at.UTC(), Kind: EventFailure, Text: f.String()}
}
