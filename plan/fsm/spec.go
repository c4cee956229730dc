package fsm

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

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
	// Nor must a reboot, or a host's maintenance.
	automatic = automatic || (s.Automatic && onlyChoresDiffer(s.Spec, spec))
	brief := SetSpec{Spec: spec, Seen: s.Stamp.Generation, KeepHosts: true, Automatic: automatic}
	brief.Spec.Hosts = lists.Filter(spec.Hosts, func(h plan.Host) bool { return !values.SameJSON(held[h.ID], h) })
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
		kept := lists.Filter(before.Hosts, func(h plan.Host) bool { return listed[h.ID].ID == "" })
		spec.Hosts = append(kept, spec.Hosts...)
		plan.SortHosts(spec.Hosts)
	}
	return spec
}

func (c SetSpec) apply(s State) (State, error) {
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
	if c.Restore != nil || !sameButForHosts(c.Spec, s.Spec) || retuned(held, c.Spec.Hosts) {
		s.Rollbacks = nil
	}
	if c.Restore != nil {
		return s.restore(c.Spec, *c.Restore)
	}
	return s.withSpec(c.Spec), nil
}

func sameButForHosts(a, b plan.Spec) bool {
	a.Hosts, b.Hosts = nil, nil
	a.Chore, a.RebootsPutOff = b.Chore, b.RebootsPutOff
	return values.SameJSON(a, b)
}

// retuned reports whether a member has another pool, or other settings of its own.
func retuned(held map[string]plan.Host, hosts []plan.Host) bool {
	return slices.ContainsFunc(hosts, func(h plan.Host) bool {
		before, member := held[h.ID]
		return member && (before.Pool != h.Pool || !values.SameJSON(before.Kubelet, h.Kubelet))
	})
}

// withSpec starts a generation, and forgets the hosts that it does not have.
func (s State) withSpec(spec plan.Spec) State {
	s = s.withCredentialsFor(spec)
	s.Spec = spec
	s.Stamp.Generation++
	s.EtcdMembers, s.Plans, s.Repairs = ofMembers(s.EtcdMembers, spec), ofMembers(s.Plans, spec), ofMembers(s.Repairs, spec)
	s.Labelled, s.Rollbacks = ofMembers(s.Labelled, spec), ofMembers(s.Rollbacks, spec)
	s.Slots, s.Chores = ofMembers(s.Slots, spec), ofMembers(s.Chores, spec)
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
