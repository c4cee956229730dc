package fsm

import (
	"errors"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// Recovered is the state with which one master starts afresh after quorum was lost
// for good. Its etcd member is the only one; the masters in rejoining get new ones;
// all other masters leave the spec. The new epoch outranks every plan of the old log.
func (s State) Recovered(survivor string, rejoining []string) (State, error) {
	if s.EtcdMembers[survivor].Status != MemberVoter || s.EtcdClusterID == 0 {
		return s, errors.New("this master was never a voting member of a running etcd")
	}
	spec := s.Spec
	// This log may not know which hosts have carried out the chore.
	spec.Hosts, spec.Chore = nil, plan.Chore{}
	for _, h := range s.Spec.Hosts {
		if h.Role == plan.Master && h.ID != survivor && !slices.Contains(rejoining, h.ID) {
			s = s.withRemovedNode(h.NodeName)
		} else {
			// etcd can now spare no master.
			h.Maintenance = h.Maintenance && h.Role == plan.Worker
			spec.Hosts = append(spec.Hosts, h)
		}
	}
	spec.Hosts[slices.IndexFunc(spec.Hosts, func(h plan.Host) bool { return h.ID == survivor })].Removal = ""
	s = s.withSpec(spec)
	s.Stamp.Epoch++
	for _, h := range spec.Masters() {
		if s.Slots[h.ID].Stage.outOfEtcd() {
			continue
		}
		// Its slot began among other members.
		delete(s.Slots, h.ID)
		if h.ID != survivor {
			s.EtcdMembers[h.ID] = s.EtcdMembers[h.ID].Vacated()
		}
	}
	return s, nil
}

// Rebuilt is the state with which a new raft log starts beside the old etcd. Its epoch outranks every plan of the lost log.
func (s State) Rebuilt() State {
	s.Stamp.Epoch++
	s.LogRebuilds++
	s.Spec.Chore = plan.Chore{}
	return s
}
