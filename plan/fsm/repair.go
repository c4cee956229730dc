package fsm

import (
	"maps"
	"time"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

const (
	// MaxTries is how often the leader repeats one repair.
	MaxTries = 3
	// SettleTime is how long a first restart keeps its slot. A later one keeps it that long for each try.
	SettleTime = 45 * time.Second
)

// Repair is the leader's work on a Node that stays NotReady although its host matches
// its plan. It only ever restarts services.
type Repair struct {
	// Serial never falls, so that a host restarts once for each try.
	Serial uint64 `json:"serial"`
	// Tries is zero while the Node is Ready.
	Tries int `json:"tries,omitempty"`
	Level int `json:"rung,omitempty"`
	// Until is when this try gives up its slot.
	Until time.Time `json:"until,omitzero"`
}

// UnderWay reports whether a restart has been ordered, and still has the time to work.
func (r Repair) UnderWay(now time.Time) bool { return r.Tries > 0 && r.Settling(now) }

// Settling passes over a time that is further off than any try lasts. A clock that was ahead wrote it, perhaps by years.
func (r Repair) Settling(now time.Time) bool {
	left := r.Until.Sub(now)
	return left > 0 && left <= 2*MaxTries*SettleTime
}

// SetRepair begins, advances or ends the repair of one host's Node.
type SetRepair struct {
	HostID string `json:"hostID"`
	Repair Repair `json:"repair"`
}

func (c SetRepair) apply(s State) (State, error) {
	s.Repairs = values.With(s.Repairs, c.HostID, c.Repair)
	return s, nil
}

// SetPaused pauses or resumes the cluster. To resume also forgets the repairs that were given up, and the rollbacks.
type SetPaused bool

func (c SetPaused) apply(s State) (State, error) {
	s.Paused = bool(c)
	if s.Paused {
		return s, nil
	}
	s = s.withFlagsForgotten()
	s.EtcdMembers, s.Repairs, s.Rollbacks = maps.Clone(s.EtcdMembers), maps.Clone(s.Repairs), nil
	s.Mends = nil
	for id, member := range s.EtcdMembers {
		member.Replaced = nil
		s.EtcdMembers[id] = member
	}
	for id, repair := range s.Repairs {
		if repair.Tries == MaxTries {
			s.Repairs[id] = Repair{Serial: repair.Serial, Until: repair.Until}
		}
	}
	return s, nil
}
