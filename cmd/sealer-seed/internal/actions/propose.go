package actions

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/preflight"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/planner"
)

// proposal is the next spec, beside the cluster as it is. Making one leaves the hosts as they were.
type proposal struct {
	// hosts are those that the Clusterfile wants, and surplus the provider's beyond its counts.
	hosts, surplus fleet.Hosts
	// memberList is empty before the first claim, and of generation zero until a spec is committed.
	memberList pki.MemberList
	committed  fleet.View
	next       plan.Spec
	review     planner.Review
	// madeByConfigs lists the paths of the Configs that, when they were rendered for next, replaced no file of the image.
	madeByConfigs []string
	// volumes are the local ones on the hosts that go.
	volumes strandedVolumes
	// ownCA is the operator's, for a cluster that has none yet.
	ownCA *pki.CA
}

// proposeOptions are how apply, plan and check differ in making a proposal.
type proposeOptions struct {
	ApplyOptions
	obtain imageSource
	// startAgents starts those of the members that are stopped.
	startAgents bool
	// inspected means that the caller has just run preflight on the new hosts.
	inspected bool
}

// propose leaves staged agents on new hosts; the caller removes them with agents.Unstage.
func (in inputs) propose(ctx context.Context, found fleet.Hosts, options proposeOptions) (p proposal, err error) {
	var reimaged fleet.Hosts
	for _, name := range options.Replace {
		h, err := found.Named(name)
		if err != nil {
			return p, err
		}
		reimaged = append(reimaged, h)
	}
	p.hosts, p.surplus = found.Without(found.Surplus()...), found.Surplus()
	// A master that is to go may be the only way to the cluster, and have the public address.
	p.memberList, p.committed, err = in.ProbeAndView(ctx, found, fleet.ViewOptions{StartAgents: options.startAgents, Reimaged: reimaged})
	if err != nil {
		return p, err
	}
	if p.ownCA, err = p.caToInstall(in.Fleet, options.restore); err != nil {
		return p, err
	}
	committed := p.committed.Spec
	newcomers := matchMembers(p.hosts, committed)
	if err := p.requireNonMembers(in.Fleet); err != nil {
		return p, err
	}
	p.markArrivals(newcomers, reimaged, in.Cloud != nil)
	if p.next, err = in.draft(ctx, p.hosts, committed, options.obtain); err != nil {
		return p, err
	}
	p.next.CertSANs, p.next.StageOnly = certSANs(in.File, found), options.StageOnly
	// An upgrade of the agents restarts nothing, so it leaves the defaults that a cluster lacks to the next apply.
	if options.UpgradeAgents && p.committed.Installed() {
		p.next.Hardened = committed.Hardened || p.next.Kubernetes.CIS()
		p.next.CheckCredentials, p.next.GracefulShutdown = committed.CheckCredentials, committed.GracefulShutdown
	}
	if committed.Agents != nil && !options.UpgradeAgents {
		p.next.Agents = committed.Agents
	}
	if in.Cloud != nil {
		p.next.Cloud = in.Cloud.Settings()
	}
	if p.next.Rendered, p.madeByConfigs, err = in.render(ctx, committed, p.next, options.obtain); err != nil {
		return p, err
	}
	if !options.inspected {
		if err := preflight.Require(ctx, in.Fleet, p.next, p.hosts, newcomers); err != nil {
			return p, err
		}
	}
	p.next.Hosts = p.entries()
	p.next.Prune = p.agreedLeftovers(options.ApplyOptions)
	if p.review, err = p.reviewed(options.restore); err != nil {
		return p, err
	}
	if err := preflight.RequireInstalled(ctx, committed, p.next, p.hosts.Without(newcomers...)); err != nil {
		return p, err
	}
	if err := p.requireHostFiles(ctx, in.Fleet); err != nil {
		return p, err
	}
	if err := preflight.RequireAddresses(ctx, in.Fleet, committed, p.next, p.hosts); err != nil {
		return p, err
	}
	for _, h := range p.next.Hosts {
		if options.UpgradeAgents && p.next.Agents[h.Facts.Arch] == "" {
			return p, badinput.Wrap(noAgentFor(h.Address, h.Facts.Arch))
		}
	}
	p.volumes = p.findStranded(ctx, in.Fleet)
	return p, nil
}

// reviewed refuses what the leader would. restore may be nil.
func (p proposal) reviewed(restore *restoration) (review planner.Review, _ error) {
	running := map[string]planner.Running{}
	for _, h := range p.committed.Status.Hosts {
		running[h.ID] = planner.Running{Kubernetes: h.Kubernetes, Etcd: h.Etcd}
	}
	if restore != nil {
		running = planner.AllRunning(p.committed.Spec, p.next)
		if err := restore.fits(p); err != nil {
			return review, badinput.Wrap(err)
		}
		if err := p.committed.Status.MayRestore(p.next); err != nil {
			return review, err
		}
	}
	review, err := planner.ReviewSpec(p.committed.Spec, p.next, running)
	return review, badinput.Wrap(err)
}

// removals names the hosts that this proposal would take out of their roles.
func (p proposal) removals() (addresses []string) {
	for _, h := range p.next.Hosts {
		if h.Removal == "" {
			continue
		}
		if before, _ := p.committed.Spec.Host(h.ID); before.Removal != h.Removal {
			addresses = append(addresses, fmt.Sprintf("%s (%s %s)", h.Address, h.Role, h.NodeName))
		}
	}
	return addresses
}

// certSANs adds any public address to the file's.
func certSANs(file *clusterfile.File, hosts fleet.Hosts) []string {
	sans := slices.Clone(file.CertSANs)
	for _, h := range hosts.Public() {
		if ip := h.PublicIP.String(); !slices.Contains(sans, ip) {
			sans = append(sans, ip)
		}
	}
	return sans
}
