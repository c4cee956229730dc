package fsm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sealer-seed/sealer/plan/plainjson"
)

// Change is one entry of the log.
type Change interface {
	apply(State) (State, error)
}

// changeTypes has each type of change under the name with which it is stored.
var changeTypes = map[string]Change{
	"found":            Bootstrap(""),
	"setSpec":          SetSpec{},
	"openPKI":          OpenPKI{},
	"recordEtcd":       RecordEtcd{},
	"openAPI":          OpenAPI(true),
	"seeNetwork":       SeeNetwork(true),
	"setSeat":          SetEtcdMember{},
	"setPlans":         SetPlans{},
	"finishTask":       FinishTask{},
	"setMarks":         SetLabels{},
	"setRepair":        SetRepair{},
	"setPaused":        SetPaused(false),
	"setTurn":          SetSlot{},
	"setChore":         SetChore{},
	"rollBack":         RollBack{},
	"dropHost":         DropHost(""),
	"refound":          Rebootstrap(0),
	"recordOffSite":    RecordOffSite{},
	"setAddonImage":    SetAddonImage(""),
	"setAddon":         SetAddon{},
	"dropOrphans":      DropOrphans{},
	"setRecruit":       SetPendingInstance{},
	"forgetRetired":    ForgetRetired(""),
	"setChecks":        SetChecks{},
	"setKubeconfigs":   RecordKubeconfigs{},
	"setPausedWorkers": SetPausedWorkers{},
	"recordMends":      RecordMends{},
	"beginRotation":    BeginRotation{},
	"advanceRotation":  AdvanceRotation{},
	"retireKeys":       RetireKeys(0),
	"cancelRotation":   CancelRotation(true),
	"publishCAs":       PublishCAs{},
}

// ErrStale marks a change that was decided from a state that has since moved on.
var ErrStale = errors.New("the cluster changed meanwhile")

// Apply returns the state after a change, or why the change is refused.
func (s State) Apply(c Change) (State, error) {
	_, bootstraps := c.(Bootstrap)
	switch {
	case c == nil:
		return s, errors.New("the change is empty")
	case s.Stamp.ClusterID == "" && !bootstraps:
		return s, errors.New("the cluster is not bootstrapped")
	}
	return c.apply(s)
}

// Stored is a change as the log holds it: an object with one key, which names its type.
type Stored struct{ Change Change }

// MarshalJSON implements json.Marshaler.
func (s Stored) MarshalJSON() ([]byte, error) {
	for name, example := range changeTypes {
		if reflect.TypeOf(example) == reflect.TypeOf(s.Change) {
			return plainjson.Marshal(map[string]Change{name: s.Change})
		}
	}
	return nil, fmt.Errorf("%T is missing from changeTypes", s.Change)
}

// UnmarshalJSON refuses a type or a field that this release lacks.
func (s *Stored) UnmarshalJSON(data []byte) error {
	var byName map[string]json.RawMessage
	if err := json.Unmarshal(data, &byName); err != nil {
		return err
	}
	for name, fields := range byName {
		example, known := changeTypes[name]
		if !known || len(byName) > 1 {
			return fmt.Errorf("unknown change %q", slices.Sorted(maps.Keys(byName)))
		}
		change := reflect.New(reflect.TypeOf(example))
		if err := plainjson.Unmarshal(fields, change.Interface()); err != nil {
			return err
		}
		s.Change = change.Elem().Interface().(Change)
	}
	return nil
}
