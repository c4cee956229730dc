package fsm

import (
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// Change is one entry of the log. Exactly one field is set.
type Change struct {
	// Bootstrap is the ID of the cluster that this log belongs to.
	Bootstrap     string         `json:"found,omitempty"`
	SetSpec       *SetSpec       `json:"setSpec,omitempty"`
	OpenPKI       *OpenPKI       `json:"openPKI,omitempty"`
	RecordEtcd    *RecordEtcd    `json:"recordEtcd,omitempty"`
	OpenAPI       bool           `json:"openAPI,omitempty"`
	SetEtcdMember *SetEtcdMember `json:"setSeat,omitempty"`
	SetPlans      []plan.Plan    `json:"setPlans,omitempty"`
	FinishTask    *FinishedTask  `json:"finishTask,omitempty"`
	SetRepair     *SetRepair     `json:"setRepair,omitempty"`
	SeeNetwork    bool           `json:"seeNetwork,omitempty"`
	SetLabels     *SetLabels     `json:"setMarks,omitempty"`
	RollBack      *RollBack      `json:"rollBack,omitempty"`
	// SetPaused, when false, also forgets the repairs that were given up, and the rollbacks.
	SetPaused *bool    `json:"setPaused,omitempty"`
	SetSlot   *SetSlot `json:"setTurn,omitempty"`
	// DropHost is the agent ID of a host that has finished leaving its role.
	DropHost string `json:"dropHost,omitempty"`
	// Rebootstrap makes all masters initial members again, in the restore of this generation.
	Rebootstrap uint64 `json:"refound,omitempty"`
	// SetAddonImage is the digest of the spec's image.
	SetAddonImage      string              `json:"setAddonImage,omitempty"`
	SetAddon           *SetAddon           `json:"setAddon,omitempty"`
	DropOrphans        []plan.Object       `json:"dropOrphans,omitempty"`
	SetPendingInstance *SetPendingInstance `json:"setRecruit,omitempty"`
	// ForgetRetired names an instance that is deleted.
	ForgetRetired string `json:"forgetRetired,omitempty"`
	// SetPausedWorkers is only for a cloud whose leader replaces workers.
	SetPausedWorkers *SetPausedWorkers `json:"setPausedWorkers,omitempty"`
}

// SetSpec replaces the spec, if the generation is still the one that the operator saw.
type SetSpec struct {
	Spec plan.Spec `json:"spec"`
	Seen uint64    `json:"seen"`
	// KeepHosts means that Spec lists only the hosts that are new or changed.
	KeepHosts bool `json:"keepHosts,omitempty"`
	// Automatic marks the leader's own upgrade.
	Automatic bool `json:"automatic,omitempty"`
	// Restore, where set, also replaces etcd's data.
	Restore *Restore `json:"restore,omitempty"`
}

// Propose gives the change to a spec. Where it can, it leaves out the hosts that stay as they are, so its size is not the cluster's.
func (s State) Propose(spec plan.Spec) SetSpec {
	held := s.Spec.HostsByID()
	// New agents alone must not start an upgrade that waits for its maintenance window.
	sameAgents := spec
	sameAgents.Agents = s.Spec.Agents
	automatic := s.Automatic && !maps.Equal(spec.Agents, s.Spec.Agents) && sameAgents.Same(s.Spec)
	brief := SetSpec{Spec: spec, Seen: s.Stamp.Generation, KeepHosts: true, Automatic: automatic}
	brief.Spec.Hosts = slices.DeleteFunc(slices.Clone(spec.Hosts), func(h plan.Host) bool { return values.SameJSON(held[h.ID], h) })
	if values.SameJSON(brief.over(s.Spec).Hosts, spec.Hosts) {
		return brief
	}
	return SetSpec{Spec: spec, Seen: s.Stamp.Generation, Automatic: automatic}
}

// over gives the whole spec that follows another.
func (c SetSpec) over(before plan.Spec) plan.Spec {
	spec := c.Spec
	if c.KeepHosts {
		listed := spec.HostsByID()
		kept := slices.DeleteFunc(slices.Clone(before.Hosts), func(h plan.Host) bool { return listed[h.ID].ID != "" })
		spec.Hosts = append(kept, spec.Hosts...)
		plan.SortHosts(spec.Hosts)
	}
	return spec
}

// OpenPKI opens BarrierPKI, and makes the masters of that moment etcd's initial members.
type OpenPKI struct {
	KubernetesCA string `json:"kubernetesCA"`
}

// RecordEtcd ends the bootstrap of etcd: no later plan can bootstrap a member.
type RecordEtcd struct {
	ClusterID uint64 `json:"clusterID"`
	// MemberIDs is by agent ID.
	MemberIDs map[string]uint64 `json:"memberIDs"`
}

// SetEtcdMember advances one master's membership of etcd.
type SetEtcdMember struct {
	HostID string     `json:"hostID"`
	Member EtcdMember `json:"seat"`
}

// SetRepair begins, advances or ends the repair of one host's Node.
type SetRepair struct {
	HostID string `json:"hostID"`
	Repair Repair `json:"repair"`
}

// FinishedTask records that a task ran with the input that has this digest.
type FinishedTask struct {
	Kind   plan.TaskKind `json:"kind"`
	Digest string        `json:"digest"`
}

// SetLabels records what a LabelNode task has set. It is kept here and not on the Node, which its own host may edit.
type SetLabels struct {
	HostID          string               `json:"hostID"`
	LabelsAndTaints plan.LabelsAndTaints `json:"marks"`
}
