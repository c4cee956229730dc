package fsm

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/sealer-seed/sealer/plan"
)

// Bootstrap begins the log, with the ID of the cluster that it belongs to.
type Bootstrap string

func (c Bootstrap) apply(s State) (State, error) {
	if s.Stamp.ClusterID != "" {
		return s, fmt.Errorf("%w: it is already bootstrapped, as %s", ErrStale, s.Stamp.ClusterID)
	}
	s.Stamp = plan.Stamp{ClusterID: string(c), Epoch: 1}
	return s, nil
}

// OpenPKI opens BarrierPKI, and makes the masters of that moment etcd's initial members.
type OpenPKI struct {
	KubernetesCA string `json:"kubernetesCA"`
}

func (c OpenPKI) apply(s State) (State, error) {
	if s.KubernetesCA != "" || s.Spec.StageOnly {
		return s, fmt.Errorf("%w: it needs no new CAs", ErrStale)
	}
	s.KubernetesCA, s.TokenDomain = c.KubernetesCA, s.Spec.DNS.ClusterDomain()
	return s.withInitialMembers(), nil
}

func (s State) withInitialMembers() State {
	initialMembers, members := s.Spec.StayingMasters(), map[string]EtcdMember{}
	for _, h := range initialMembers {
		members[h.ID] = EtcdMember{
			Status:         MemberVoter,
			InitialCluster: plan.InitialCluster(initialMembers),
			Incarnation:    s.EtcdMembers[h.ID].Incarnation,
		}
	}
	s.EtcdMembers = members
	return s
}

// RecordEtcd ends the bootstrap of etcd: no later plan can bootstrap a member.
type RecordEtcd struct {
	ClusterID uint64 `json:"clusterID"`
	// MemberIDs is by agent ID.
	MemberIDs map[string]uint64 `json:"memberIDs"`
}

func (c RecordEtcd) apply(s State) (State, error) {
	if s.EtcdClusterID != 0 || s.AwaitsRebootstrap() {
		return s, fmt.Errorf("%w: etcd is already recorded, as %x", ErrStale, s.EtcdClusterID)
	}
	s.EtcdClusterID = c.ClusterID
	s.EtcdMembers = maps.Clone(s.EtcdMembers)
	for id, member := range s.EtcdMembers {
		// The operator may have replaced an initial member since etcd was asked.
		h, _ := s.Spec.Host(id)
		member.MemberID = cmp.Or(c.MemberIDs[id], c.MemberIDs[h.Replaces])
		s.EtcdMembers[id] = member
	}
	return s, nil
}

// OpenAPI opens BarrierAPI. It is always true.
type OpenAPI bool

func (OpenAPI) apply(s State) (State, error) {
	s.APIOpen = !s.AwaitsRebootstrap()
	return s, nil
}

// SeeNetwork sets State.NetworkSeen. It is always true.
type SeeNetwork bool

func (SeeNetwork) apply(s State) (State, error) {
	s.NetworkSeen = true
	return s, nil
}
