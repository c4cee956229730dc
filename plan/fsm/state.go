// Package fsm is the state that the masters replicate with raft, and the changes that its log holds.
//
// Every later release replays old logs, so what Apply makes of a stored change must never change.
// Deciding on changes is the job of package planner, which may.
package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// State is the replicated state of a cluster, less its keys. It is a value:
// Apply returns a new one and leaves the maps of the old one as they were.
type State struct {
	// Stamp is that of the newest plan.
	Stamp plan.Stamp `json:"stamp"`
	Spec  plan.Spec  `json:"spec"`
	// KubernetesCA is the CA's certificate. Once it is set, BarrierPKI is open.
	KubernetesCA  string `json:"kubernetesCA,omitempty"`
	EtcdClusterID uint64 `json:"etcdClusterID,omitempty"`
	// APIOpen latches BarrierAPI.
	APIOpen bool `json:"apiOpen,omitempty"`
	// NetworkSeen means that, with PluginNone, a Node has been Ready. From then on every Node must be.
	NetworkSeen bool `json:"networkSeen,omitempty"`
	// Paused stops all that the agents would change: repairs, rollouts, addons and scaling.
	Paused bool `json:"paused,omitempty"`
	// TokenDomain is the DNS domain that the cluster was created with. Tokens name it as their issuer, so it stays.
	TokenDomain string `json:"tokenDomain,omitempty"`
	// Restored is the last restore, if there was one.
	Restored plan.Restored `json:"restored,omitzero"`
	// LogRebuilds counts the epochs that began with a rebuilt raft log, and left etcd as it was.
	LogRebuilds uint64 `json:"logRebuilds,omitempty"`
	// DroppedNodes names the Nodes of the hosts that have left the spec, oldest first.
	DroppedNodes []string `json:"droppedNodes,omitempty"`
	// Automatic means that the leader made the spec, whose rollout therefore keeps to the maintenance window.
	Automatic bool `json:"automatic,omitempty"`
	// AddonImage is the newest image that every host in reach runs. Addons follow it.
	AddonImage plan.Image `json:"addonImage,omitzero"`
	// Addons is by name. Orphans are objects that addons once had, and that are still to be deleted.
	Addons  map[string]AddonRecord `json:"addons,omitempty"`
	Orphans []plan.Object          `json:"orphans,omitempty"`
	// Leftovers are objects that addons once had, and that stay until Spec.Prune names them.
	Leftovers []plan.Object `json:"leftovers,omitempty"`
	// Doubtful are objects of manifests that the first release applied, without recording whether they were there before.
	Doubtful []plan.Object `json:"doubtful,omitempty"`
	// Slots, Repairs, EtcdMembers and Plans are by agent ID.
	Slots       map[string]Slot       `json:"turns,omitempty"`
	Repairs     map[string]Repair     `json:"repairs,omitempty"`
	EtcdMembers map[string]EtcdMember `json:"seats,omitempty"`
	Plans       map[string]plan.Plan  `json:"plans,omitempty"`
	// Labelled holds, by agent ID, the labels and taints that the leader last set. No others are ever removed.
	Labelled map[string]plan.LabelsAndTaints `json:"marked,omitempty"`
	// Rollbacks holds, by agent ID, the hosts on which the spec's settings failed. Any of them halts the rollout.
	Rollbacks map[string]Rollback `json:"rollbacks,omitempty"`
	// PendingInstances is by name, and Retired names the instances that the leader is still to delete.
	PendingInstances map[string]PendingInstance `json:"recruits,omitempty"`
	Retired          []string                   `json:"retired,omitempty"`
	// PausedWorkers holds the agent IDs of the cloud's workers that were paused at their last report.
	PausedWorkers []string `json:"pausedWorkers,omitempty"`
	// Done holds, for each finished task, the digest of its input.
	Done map[plan.TaskKind]string `json:"done,omitempty"`
}

// ErrStale marks a change that was decided from a state that has since moved on.
var ErrStale = errors.New("the cluster changed meanwhile")

// Apply returns the state after a change, or why the change is refused.
func (s State) Apply(c Change) (State, error) {
	switch {
	case c.Bootstrap != "":
		return s.bootstrap(c.Bootstrap)
	case s.Stamp.ClusterID == "":
		return s, errors.New("the cluster is not bootstrapped")
	case c.SetSpec != nil:
		return s.setSpec(*c.SetSpec)
	case c.OpenPKI != nil:
		return s.openPKI(*c.OpenPKI)
	case c.RecordEtcd != nil:
		return s.recordEtcd(*c.RecordEtcd)
	case c.OpenAPI:
		s.APIOpen = !s.AwaitsRebootstrap()
	case c.SeeNetwork:
		s.NetworkSeen = true
	case c.SetLabels != nil:
		s.Labelled = values.With(s.Labelled, c.SetLabels.HostID, c.SetLabels.LabelsAndTaints)
	case c.RollBack != nil:
		return s.rollBack(*c.RollBack)
	case c.SetEtcdMember != nil:
		if _, member := s.Spec.Host(c.SetEtcdMember.HostID); !member {
			return s, fmt.Errorf("%w: agent %s was replaced", ErrStale, c.SetEtcdMember.HostID)
		}
		if c.SetEtcdMember.Member.Incarnation < s.EtcdMembers[c.SetEtcdMember.HostID].Incarnation {
			return s, fmt.Errorf("%w: agent %s has a later etcd member", ErrStale, c.SetEtcdMember.HostID)
		}
		s.EtcdMembers = values.With(s.EtcdMembers, c.SetEtcdMember.HostID, c.SetEtcdMember.Member)
	case c.SetRepair != nil:
		s.Repairs = values.With(s.Repairs, c.SetRepair.HostID, c.SetRepair.Repair)
	case c.SetPaused != nil:
		return s.setPaused(*c.SetPaused), nil
	case len(c.SetPlans) > 0:
		return s.setPlans(c.SetPlans)
	case c.FinishTask != nil:
		s.Done = values.With(s.Done, c.FinishTask.Kind, c.FinishTask.Digest)
	case c.SetSlot != nil:
		return s.setSlot(*c.SetSlot)
	case c.DropHost != "":
		return s.dropHost(c.DropHost)
	case c.Rebootstrap != 0:
		return s.rebootstrap(c.Rebootstrap)
	case c.SetAddonImage != "":
		if c.SetAddonImage != s.Spec.Image.Digest {
			return s, fmt.Errorf("%w: it has another image", ErrStale)
		}
		s.AddonImage = s.Spec.Image
	case c.SetAddon != nil:
		return s.setAddon(*c.SetAddon)
	case len(c.DropOrphans) > 0:
		s.Orphans, s.Leftovers = plan.ObjectsExcept(s.Orphans, c.DropOrphans), plan.ObjectsExcept(s.Leftovers, c.DropOrphans)
		s.Doubtful = plan.ObjectsExcept(s.Doubtful, c.DropOrphans)
	case c.SetPendingInstance != nil:
		return s.setPendingInstance(*c.SetPendingInstance)
	case c.ForgetRetired != "":
		s.Retired = slices.DeleteFunc(slices.Clone(s.Retired), func(name string) bool { return name == c.ForgetRetired })
	case c.SetPausedWorkers != nil:
		s.PausedWorkers = c.SetPausedWorkers.IDs
	default:
		return s, errors.New("the change is empty")
	}
	return s, nil
}

func (s State) bootstrap(clusterID string) (State, error) {
	if s.Stamp.ClusterID != "" {
		return s, fmt.Errorf("%w: it is already bootstrapped, as %s", ErrStale, s.Stamp.ClusterID)
	}
	s.Stamp = plan.Stamp{ClusterID: clusterID, Epoch: 1}
	return s, nil
}

func (s State) setSpec(c SetSpec) (State, error) {
	if c.Seen != s.Stamp.Generation {
		return s, fmt.Errorf("%w: it is at generation %d, not %d", ErrStale, s.Stamp.Generation, c.Seen)
	}
	held := s.Spec.HostsByID()
	c.Spec = c.over(s.Spec)
	for _, h := range c.Spec.Hosts {
		if slices.Contains(s.Retired, h.Address) {
			return s, fmt.Errorf("%w: the leader is deleting %s", ErrStale, h.Address)
		}
		if member, hasMember := s.EtcdMembers[h.Replaces]; hasMember {
			member.Status = MemberLeaving
			s.EtcdMembers = values.With(s.EtcdMembers, h.ID, member)
		}
		// Its etcd member, or its files, may be gone by now. One that dies while it is demoted can still be removed.
		if before := held[h.ID]; s.Slots[h.ID].Stage.Final() && before.Removal != h.Removal && h.Removal != plan.Removed {
			return s, fmt.Errorf("%w: %s is being %s; wait for that to finish", ErrStale, h.Address, before.Removal)
		}
	}
	s.Automatic = c.Automatic
	if c.Spec.Image.Core != s.Spec.Image.Core {
		s.Done = values.WithoutKey(s.Done, plan.BackUp)
	}
	// A host that comes or goes, as when the leader scales the cluster, is no reason to try failed settings again.
	if c.Restore != nil || !sameButForHosts(c.Spec, s.Spec) {
		s.Rollbacks = nil
	}
	if c.Restore != nil {
		return s.restore(c.Spec, *c.Restore)
	}
	return s.withSpec(c.Spec), nil
}

func sameButForHosts(a, b plan.Spec) bool {
	a.Hosts, b.Hosts = nil, nil
	return values.SameJSON(a, b)
}

// withSpec starts a generation, and forgets the hosts that it does not have.
func (s State) withSpec(spec plan.Spec) State {
	s.Spec = spec
	s.Stamp.Generation++
	s.EtcdMembers, s.Plans, s.Repairs = ofMembers(s.EtcdMembers, spec), ofMembers(s.Plans, spec), ofMembers(s.Repairs, spec)
	s.Labelled, s.Rollbacks = ofMembers(s.Labelled, spec), ofMembers(s.Rollbacks, spec)
	s.Slots = ofMembers(s.Slots, spec)
	if !s.APIOpen {
		s.AddonImage = spec.Image
	}
	return s
}

func ofMembers[V any](byID map[string]V, spec plan.Spec) map[string]V {
	kept := map[string]V{}
	for _, h := range spec.Hosts {
		if value, ok := byID[h.ID]; ok {
			kept[h.ID] = value
		}
	}
	return kept
}

func (s State) setPaused(paused bool) State {
	s.Paused = paused
	if paused {
		return s
	}
	s.EtcdMembers, s.Repairs, s.Rollbacks = maps.Clone(s.EtcdMembers), maps.Clone(s.Repairs), nil
	for id, member := range s.EtcdMembers {
		member.Replaced = nil
		s.EtcdMembers[id] = member
	}
	for id, repair := range s.Repairs {
		if repair.Tries == MaxTries {
			s.Repairs[id] = Repair{Serial: repair.Serial, Until: repair.Until}
		}
	}
	return s
}

func (s State) openPKI(c OpenPKI) (State, error) {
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

func (s State) recordEtcd(c RecordEtcd) (State, error) {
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

func (s State) setPlans(plans []plan.Plan) (State, error) {
	next := s
	next.Stamp.Revision++
	next.Plans = make(map[string]plan.Plan, len(s.Plans)+len(plans))
	maps.Copy(next.Plans, s.Plans)
	for _, p := range plans {
		if p.Stamp.Generation != s.Stamp.Generation {
			return s, fmt.Errorf("%w: the plan is for generation %d", ErrStale, p.Stamp.Generation)
		}
		p.Stamp = next.Stamp
		next.Plans[p.Host.ID] = p
	}
	return next, nil
}
