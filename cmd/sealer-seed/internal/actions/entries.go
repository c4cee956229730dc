package actions

import (
	"cmp"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// This file turns the Clusterfile's hosts into the spec's.

// matchMembers gives each host its committed entry, and returns those in reach on which Kubernetes is still to be installed.
// A host is known by its agent's ID. One that is out of reach is known by its name or, in an entry that has none, by its address.
func matchMembers(hosts fleet.Hosts, committed plan.Spec) (newcomers fleet.Hosts) {
	for _, h := range hosts {
		var member bool
		h.Entry, member = lists.Find(committed.Hosts, func(m plan.Host) bool {
			listedAlike := m.Address == h.Name || (m.Address == "" && m.IP.String() == h.Address)
			return m.ID == h.Info.AgentID || (!h.Reachable() && listedAlike)
		})
		if h.Reachable() && (!member || committed.StageOnly) {
			newcomers = append(newcomers, h)
		}
	}
	return newcomers
}

// requireNonMembers follows matchMembers. Only a member may be out of reach, and is warned of.
func (p proposal) requireNonMembers(f *fleet.Fleet) error {
	var others fleet.Hosts
	for _, h := range p.hosts {
		if h.Entry.ID == "" {
			others = append(others, h)
		} else if !h.Entry.Maintenance {
			f.Warn(h.Unreachable)
		}
	}
	return others.UnreachableError()
}

// markArrivals records which member a new host succeeds, and what decides a
// host's scripts: whether it bootstraps the cluster, and as the first master.
func (p proposal) markArrivals(newcomers, reimaged fleet.Hosts, inCloud bool) {
	members, installed := p.committed.Spec.Hosts, p.committed.Installed()
	for _, h := range newcomers {
		old, hadAddress := lists.Find(members, func(m plan.Host) bool { return m.Address == h.Name })
		succeeds := h.Entry.ID == "" && hadAddress
		if succeeds && slices.Contains(reimaged, h) {
			h.Entry.Replaces, h.Entry.NodeName = old.ID, old.NodeName
		} else if succeeds && inCloud {
			// An instance that was lost has been made again, most likely at another address, and its Node is still there.
			h.Entry.NodeName = h.Name + "-" + old.ID[:4]
		}
		h.Entry.First = !installed && h == p.hosts.Masters()[0]
		if installed {
			h.Entry.Joined = p.committed.Status.Generation + 1
		}
	}
}

// entryOf lays the Clusterfile over what is committed and what preflight found.
func entryOf(h *fleet.Host) plan.Host {
	e := h.Entry
	if found := h.Preflight; found != nil {
		e.IP, e.NodeName, e.Facts = cmp.Or(e.IP, found.IP), cmp.Or(e.NodeName, found.NodeName), found.Facts
	}
	// An agent makes its ID when it is installed.
	e.ID = cmp.Or(h.Info.AgentID, e.ID, "of "+h.Name)
	e.IP, e.NodeName = cmp.Or(h.InternalAddress, e.IP), cmp.Or(h.NodeName, e.NodeName)
	e.Role, e.Removal, e.Address, e.Labels, e.Taints = h.Role, "", h.Name, h.Labels, h.Taints
	e.Env, e.EnvFrom, e.Retires, e.Pool, e.Kubelet = h.Env, h.EnvFrom, false, h.Pool, h.Kubelet
	return e
}

// entries gives the next spec's hosts. A member that the Clusterfile lacks is to be removed.
func (p proposal) entries() (entries []plan.Host) {
	unlisted := p.committed.Spec.HostsByID()
	for _, h := range p.hosts {
		e := entryOf(h)
		if unlisted[e.ID].Role == plan.Master && h.Role == plan.Worker {
			e.Role, e.Removal = plan.Master, plan.Demoted
		}
		delete(unlisted, e.ID)
		delete(unlisted, e.Replaces)
		entries = append(entries, e)
	}
	for _, e := range unlisted {
		e.Removal = plan.Removed
		entries = append(entries, e)
	}
	plan.SortHosts(entries)
	return entries
}
