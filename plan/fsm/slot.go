package fsm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Slot is one host's permission for a change that disrupts it. It is committed before
// anything is done, so the next leader goes on with it.
type Slot struct {
	Stage Stage `json:"stage"`
	// WasDrained means that the Node was drained, or cordoned, in this slot.
	WasDrained bool `json:"emptied,omitempty"`
	// WasServing means that a master that is being removed served until it was told to stop, so its etcd member still counts.
	WasServing bool `json:"sound,omitempty"`
	// Deadline is when a removal stops waiting for what workers report, or for the host to clear itself.
	Deadline time.Time `json:"deadline,omitzero"`
	// InstanceGone means that the leader has deleted the instance of a worker that it retires.
	InstanceGone bool `json:"instanceGone,omitempty"`
	// Chore is set if the slot is not for an update or a removal. Withdrawn means that its order has been taken back.
	Chore     string `json:"chore,omitempty"`
	Withdrawn bool   `json:"withdrawn,omitempty"`
	// Before is empty where there is no way back from this slot's change.
	Before LastWorking `json:"before,omitzero"`
}

// Stage is how far a host has come in its slot.
type Stage string

// A change goes through the first three stages, or only the third. A removal goes
// through all but the third; Detaching and Detached are for masters.
const (
	Draining Stage = "draining"
	Drained  Stage = "drained"
	// Changing gives the host every new plan at once, so one that is broken still gets its fix.
	Changing Stage = "changing"
	// Detaching takes a master out of the API proxies, and then out of etcd.
	Detaching Stage = "detaching"
	// Detached takes it out of raft.
	Detached Stage = "detached"
	// Clearing has the host remove what its role put there.
	Clearing Stage = "clearing"
)

// Final reports whether a removal can no longer be called off.
func (s Stage) Final() bool { return s == Detaching || s.outOfEtcd() }

func (s Stage) outOfEtcd() bool { return s == Detached || s == Clearing }

// SetSlot begins or advances a slot or, with the zero Slot, ends it.
type SetSlot struct {
	HostID string `json:"hostID"`
	Slot   Slot   `json:"turn"`
	// Generation is that of the spec from which this was decided.
	Generation uint64 `json:"generation"`
}

// Advance is the change that moves a host's slot to a stage.
func (s State) Advance(hostID string, to Stage) SetSlot {
	slot := s.Slots[hostID]
	slot.Stage, slot.WasDrained = to, slot.WasDrained || to == Drained
	return SetSlot{HostID: hostID, Slot: slot, Generation: s.Stamp.Generation}
}

func (c SetSlot) apply(s State) (State, error) {
	switch {
	case c.Generation != s.Stamp.Generation:
		return s, fmt.Errorf("%w: the rollout slot is for generation %d", ErrStale, c.Generation)
	case c.Slot.Stage == "":
		s.Slots = values.WithoutKey(s.Slots, c.HostID)
		return s, nil
	case c.Slot.Stage.outOfEtcd():
		s.EtcdMembers = values.WithoutKey(s.EtcdMembers, c.HostID)
		// etcd turns a learner away whose list names a member that has left.
		gone, _ := s.Spec.Host(c.HostID)
		for id, member := range s.EtcdMembers {
			if member.Status == MemberLearner {
				members := lists.Without(strings.Split(member.InitialCluster, ","), plan.InitialCluster([]plan.Host{gone}))
				member.InitialCluster = strings.Join(members, ",")
				s.EtcdMembers[id] = member
			}
		}
	}
	s.Slots = values.With(s.Slots, c.HostID, c.Slot)
	return s, nil
}

// DropHost is the agent ID of a host that has finished leaving its role.
type DropHost string

func (c DropHost) apply(s State) (State, error) {
	id, spec := string(c), s.Spec
	i := slices.IndexFunc(spec.Hosts, func(h plan.Host) bool { return h.ID == id })
	if i < 0 || s.Slots[id].Stage != Clearing {
		return s, fmt.Errorf("%w: agent %s is not at the end of its removal", ErrStale, id)
	}
	instanceGone := s.Slots[id].InstanceGone
	spec.Hosts, s.Slots = slices.Clone(spec.Hosts), values.WithoutKey(s.Slots, id)
	if spec.Hosts[i].Removal == plan.Demoted {
		spec.Hosts[i].Role, spec.Hosts[i].Removal = plan.Worker, ""
		plan.SortHosts(spec.Hosts)
	} else {
		gone := spec.Hosts[i]
		s = s.withRemovedNode(gone.NodeName)
		// An instance that was lost may have been made again under its name.
		spec.Hosts = slices.Delete(spec.Hosts, i, i+1)
		if gone.Retires && !instanceGone && !spec.HasAddress(gone.Address) {
			s.Retired = append(slices.Clone(s.Retired), gone.Address)
		}
	}
	return s.withSpec(spec), nil
}
