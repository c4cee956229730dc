package fsm

import (
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// The values of Slot.Chore that are not the ID of the operator's request.
const (
	// RequiredReboot is a reboot that the host's system has asked for.
	RequiredReboot = "required"
	// ForMaintenance goes through Draining and Drained to Held.
	ForMaintenance = "maintenance"
)

// Held keeps a drained host out of service, and its agent paused, until the operator resumes it.
const Held Stage = "held"

// ChoreRecord is how far one host has come in its chores. It outlasts the slot, so a chore that is taken up again reboots no host twice.
type ChoreRecord struct {
	// Ordered is the last chore that the host was told to carry out, and Boot the ID of its boot at the time.
	Ordered string `json:"ordered,omitempty"`
	Boot    string `json:"boot,omitempty"`
	// Finished is the ID of the last request that it has carried out.
	Finished string `json:"finished,omitempty"`
	// FlagStays means that its system still asked for a reboot after a RequiredReboot. That halts further ones.
	FlagStays bool `json:"flagStays,omitempty"`
	// FlagGone is when a RequiredReboot ended with no flag, in Unix time.
	FlagGone int64 `json:"flagGone,omitempty"`
}

// SetChore is SetSlot for a chore's slot, and sets the host's record with it.
type SetChore struct {
	SetSlot
	Record ChoreRecord `json:"record,omitzero"`
}

// AdvanceChore is Advance for a chore's slot.
func (s State) AdvanceChore(hostID string, to Stage) SetChore {
	return SetChore{SetSlot: s.Advance(hostID, to), Record: s.Chores[hostID]}
}

func (c SetChore) apply(s State) (State, error) {
	s, err := c.SetSlot.apply(s)
	if err == nil {
		s.Chores = values.With(s.Chores, c.HostID, c.Record)
	}
	return s, err
}

// withFlagsForgotten lets required reboots go on.
func (s State) withFlagsForgotten() State {
	s.Chores = maps.Clone(s.Chores)
	for id, record := range s.Chores {
		record.FlagStays = false
		s.Chores[id] = record
	}
	return s
}

// onlyChoresDiffer reports whether the next spec asks for, or calls off, a chore or a host's maintenance, and nothing else.
func onlyChoresDiffer(held, next plan.Spec) bool {
	without := func(s plan.Spec) plan.Spec {
		s.Chore, s.RebootsPutOff, s.Hosts = plan.Chore{}, 0, slices.Clone(s.Hosts)
		for i := range s.Hosts {
			s.Hosts[i].Maintenance = false
		}
		return s
	}
	return !held.Same(next) && without(held).Same(without(next))
}

// StopsPodsAtShutdown reports whether any host's kubelet is set to.
func (s State) StopsPodsAtShutdown() bool {
	return slices.ContainsFunc(s.Spec.Hosts, func(h plan.Host) bool {
		_, delays := s.Plans[h.ID].Step(plan.DelayShutdown)
		return delays
	})
}
