package seeding

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

// proposal is the next spec, beside the cluster as it is. Making one leaves the hosts as they were.
type proposal struct {
	// memberList is empty before the first claim, and of generation zero until a spec is committed.
	memberList pki.MemberList
	committed  view
	next       plan.Spec
	review     planner.Review
	// surplus are the provider's hosts beyond the Clusterfile's counts.
	surplus []*target
}

// propose leaves staged agents on new hosts; the caller removes them with unstage.
func (s *Session) propose(ctx context.Context, settings plan.Settings, options ApplyOptions, obtain imageSource) (p proposal, err error) {
	// A master that is to go may be the only way to the cluster, and have the public address.
	p.memberList, p.committed, err = s.probeAndView(ctx)
	sans := s.certSANs()
	p.surplus = where(s.targets, func(t *target) bool { return t.Surplus })
	s.targets = where(s.targets, func(t *target) bool { return !t.Surplus })
	if err != nil {
		return p, err
	}
	committed := p.committed.spec
	newcomers, err := s.matchMembers(committed)
	if err != nil {
		return p, err
	}
	file := s.File
	p.next = plan.Spec{
		Name: file.Name, Network: file.Network, Agents: committed.Agents, CertSANs: sans, StageOnly: options.StageOnly,
		ControlPlaneEndpoint: file.ControlPlaneEndpoint, DataRoot: file.DataRoot, MastersSchedulable: file.MastersSchedulable,
		ReportOnly: !file.AutoRepair, Renewal: committed.Renewal, Settings: settings,
	}
	if s.cloud != nil {
		p.next.Cloud = s.cloud.Settings()
	}
	if p.next.Image, err = s.chooseImage(ctx, committed, obtain); err != nil {
		return p, err
	}
	if !file.PluginChosen && p.next.Image.Product.Network && committed.Network.Plugin != plan.PluginFlannel {
		p.next.Network.Plugin = plan.PluginNone
	}
	if p.next.Rendered, err = s.render(ctx, committed, p.next, obtain); err != nil {
		return p, err
	}
	s.markArrivals(p.committed, newcomers)
	if p.next.Agents == nil || options.UpgradeAgents {
		p.next.Agents = agents.Digests()
	}
	if err := s.preflight(ctx, p.next, newcomers); err != nil {
		return p, err
	}
	p.next.Hosts = s.entries(committed)
	p.next.Prune = p.agreedLeftovers(options)
	running := map[string]planner.Running{}
	for _, h := range p.committed.status.Hosts {
		running[h.ID] = planner.Running{Kubernetes: h.Kubernetes, Etcd: h.Etcd}
	}
	if options.restore != nil {
		running = planner.AllRunning(committed, p.next)
		if err := options.restore.fits(p); err != nil {
			return p, InputError{err}
		}
		if err := p.committed.status.MayRestore(p.next); err != nil {
			return p, err
		}
	}
	if p.review, err = planner.ReviewSpec(committed, p.next, running); err != nil {
		return p, InputError{err}
	}
	if err := s.checkInstalledHosts(ctx, committed, p.next, newcomers); err != nil {
		return p, err
	}
	i := slices.IndexFunc(p.next.Hosts, func(h plan.Host) bool { return p.next.Agents[h.Facts.Arch] == "" })
	if i >= 0 && options.UpgradeAgents {
		return p, InputError{
			fmt.Errorf(
				"%s: this seed has no agent for linux/%s to upgrade to; build it with `make install`",
				p.next.Hosts[i].Address,
				p.next.Hosts[i].Facts.Arch,
			),
		}
	}
	return p, nil
}

// removals names the hosts that this proposal would take out of their roles.
func (p proposal) removals() (addresses []string) {
	for _, h := range p.next.Hosts {
		if h.Removal == "" {
			continue
		}
		if before, _ := p.committed.spec.Host(h.ID); before.Removal != h.Removal {
			addresses = append(addresses, fmt.Sprintf("%s (%s %s)", h.Address, h.Role, h.NodeName))
		}
	}
	return addresses
}

// matchMembers gives each target its committed entry, by agent ID, and returns the
// targets on which Kubernetes is still to be installed. Only a member may be unreachable.
func (s *Session) matchMembers(committed plan.Spec) (newcomers []*target, err error) {
	var missed []*target
	for _, t := range s.targets {
		i := slices.IndexFunc(committed.Hosts, func(h plan.Host) bool {
			return h.ID == t.info.AgentID || (!reachable(t) && h.Address == t.Name)
		})
		switch {
		case i < 0 && !reachable(t):
			missed = append(missed, t)
		case !reachable(t):
			s.notef("warning: %v", t.unreachable)
		case i < 0 || committed.StageOnly:
			newcomers = append(newcomers, t)
		}
		if i >= 0 {
			t.entry = committed.Hosts[i]
		} else if old := slices.IndexFunc(committed.Hosts, func(h plan.Host) bool { return h.Address == t.Name }); old >= 0 && t.replace {
			t.entry = plan.Host{Replaces: committed.Hosts[old].ID, NodeName: committed.Hosts[old].NodeName}
		} else if old >= 0 && s.cloud != nil {
			// An instance that was lost has been made again, most likely at another address, and its Node is still there.
			t.entry.NodeName = t.Name + "-" + committed.Hosts[old].ID[:4]
		}
	}
	return newcomers, unreachableError(missed)
}

// entries lays the Clusterfile over what is committed and what preflight found. A member that it lacks is to be removed.
func (s *Session) entries(committed plan.Spec) []plan.Host {
	var hosts []plan.Host
	unlisted := map[string]plan.Host{}
	for _, h := range committed.Hosts {
		unlisted[h.ID] = h
	}
	for _, t := range s.targets {
		h := &t.entry
		if t.preflightResult != nil {
			h.IP, h.NodeName, h.Facts = cmp.Or(h.IP, t.preflightResult.IP), cmp.Or(h.NodeName, t.preflightResult.NodeName), t.preflightResult.Facts
		}
		// An agent makes its ID when it is installed.
		h.ID = cmp.Or(t.info.AgentID, h.ID, "of "+t.Name)
		h.IP, h.NodeName = cmp.Or(t.InternalAddress, h.IP), cmp.Or(t.NodeName, h.NodeName)
		h.Role, h.Removal, h.Address, h.Labels, h.Taints = t.Role, "", t.Name, t.Labels, t.Taints
		h.Env, h.Retires = t.Env, false
		if unlisted[h.ID].Role == plan.Master && t.Role == plan.Worker {
			h.Role, h.Removal = plan.Master, plan.Demoted
		}
		delete(unlisted, h.ID)
		delete(unlisted, h.Replaces)
		hosts = append(hosts, *h)
	}
	for _, h := range unlisted {
		h.Removal = plan.Removed
		hosts = append(hosts, h)
	}
	plan.SortHosts(hosts)
	return hosts
}

// markArrivals records what decides a host's scripts: whether it bootstraps the cluster, and as the first master.
func (s *Session) markArrivals(committed view, newcomers []*target) {
	for _, t := range newcomers {
		t.entry.First = !committed.installed() && t == s.masters()[0]
		if committed.installed() {
			t.entry.Joined = committed.status.Generation + 1
		}
	}
}
