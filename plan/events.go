package plan

import (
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
	// Message is the reason that the operator gave.
	Message string `json:"message,omitempty"`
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
	// EventAccess is a kubeconfig or a backup that was handed out.
	EventAccess  EventKind = "access"
	EventRepair  EventKind = "repair"
	EventFailure EventKind = "failure"
)

const keptEvents = 1000

// MaxMessageBytes bounds an event's Message.
const MaxMessageBytes = 2000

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
		count[kept.Kind]++
		if count[kept.Kind] > count[commonest] {
			commonest = kept.Kind
		}
	}
	oldest := slices.IndexFunc(next, func(kept Event) bool { return kept.Kind == commonest })
	return slices.Delete(next, oldest, oldest+1)
}

// Event is the event of a step's or a task's first failure.
func (f Failure) Event(at time.Time) Event {
	return Event{Time: at.UTC(), Kind: EventFailure, Text: f.String()}
}
