package seeding

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// Check runs preflight alone, and leaves hosts, provider and registries as they were.
// It needs neither the image nor quorum. What is wrong with a host is in the report, and what a plan would refuse is the error.
func (s *Session) Check(ctx context.Context) (CheckResult, error) {
	s.readOnly = true
	settings, err := s.settings(ctx)
	if err != nil {
		return CheckResult{}, err
	}
	if err := s.find(ctx); err != nil {
		return CheckResult{}, err
	}
	found := &findings{}
	if missing := s.File.Masters.Count + s.File.Nodes.Count - len(s.targets); missing > 0 {
		found.add(nil, api.Finding{
			Check: "provider", Problem: fmt.Sprintf("%d host(s) do not exist yet, and were not checked", missing),
			Remedy: "nothing; apply makes and checks them", Warning: true,
		})
	}
	memberList := s.probeAll(ctx, found)
	if err := refuseOlderAgents(where(s.targets, isMaster)); err != nil {
		return CheckResult{}, err
	}
	committed, whole := s.committedSpec(ctx, found, memberList)
	spec := plan.Spec{
		Network:            s.File.Network,
		DataRoot:           s.File.DataRoot,
		Agents:             agents.Digests(),
		Settings:           settings,
		MastersSchedulable: s.File.MastersSchedulable,
	}
	if spec.Image, err = s.localImage(ctx, found, committed); err != nil {
		return CheckResult{}, err
	}
	if !s.File.PluginChosen && spec.Image.Product.Network && committed.Network.Plugin != plan.PluginFlannel {
		spec.Network.Plugin = plan.PluginNone
	}
	if err := planner.CheckImage(spec); err != nil {
		return CheckResult{}, InputError{err}
	}

	var newcomers []*target
	for _, t := range s.targets {
		i := slices.IndexFunc(committed.Hosts, func(h plan.Host) bool {
			return h.ID == t.info.AgentID || (!reachable(t) && (h.Address == t.Name || h.IP.String() == t.Address))
		})
		if i >= 0 {
			t.entry = committed.Hosts[i]
		}
		if reachable(t) && (i < 0 || committed.StageOnly) {
			newcomers = append(newcomers, t)
		}
	}
	defer s.unstage(ctx)
	s.inspectHosts(ctx, found, spec, newcomers)
	s.findUnlistedDuplicates(found, committed, newcomers)
	report := found.report(s.targets)
	if report.Errors > 0 || !whole || len(s.targets) == 0 || ctx.Err() != nil {
		return report, context.Cause(ctx)
	}
	s.inspected = true
	_, err = s.propose(ctx, settings, ApplyOptions{}, s.imageAtHand)
	return report, err
}

// imageAtHand is the imageSource that fetches nothing. localImage has said what is wrong with an image.
func (s *Session) imageAtHand(ctx context.Context, reference string, _ []string) (*image.Image, error) {
	finder, err := s.finder()
	if err != nil {
		return nil, err
	}
	img, _ := finder.Local(ctx, reference)
	return img, nil
}

// probeAll is probe for Check: a host that cannot be used, for any reason, gets a finding and counts as unreachable.
func (s *Session) probeAll(ctx context.Context, found *findings) pki.MemberList {
	exclude := func(t *target, f api.Finding) {
		found.add(t, f)
		t.unreachable, t.info = errors.New(f.Problem), api.AgentInfo{}
	}
	_ = each(s.targets, func(t *target) error { // a failure becomes a finding
		if err := errors.Join(t.probe(ctx), t.unreachable); err != nil {
			exclude(t, failure(t, "login", err))
		}
		return nil
	})
	return s.newestMemberList(func(t *target, problem, remedy string) {
		exclude(t, api.Finding{Check: "cluster", Problem: "the host " + problem, Remedy: remedy})
	})
}

// committedSpec asks the leader once, and otherwise makes do with the member list on the hosts' disks, which is not the whole spec.
func (s *Session) committedSpec(ctx context.Context, found *findings, memberList pki.MemberList) (spec plan.Spec, whole bool) {
	if memberList.Generation == 0 {
		return spec, true
	}
	masters := where(s.masters(), func(t *target) bool { return enrolled(t) && t.info.Running })
	if v, err := firstView(ctx, masters); err == nil {
		return v.spec, true
	}
	remedy := plan.LostQuorumRemedy
	if s.logIsLost(ctx) {
		remedy = plan.ErrLogLost.Error()
	}
	found.add(nil, api.Finding{
		Check: "cluster", Problem: "no leader answers, so every member was taken to be installed",
		Remedy: remedy, Warning: true,
	})
	for _, m := range memberList.Members {
		spec.Hosts = append(spec.Hosts, plan.Host{ID: m.ID, Role: m.Role, IP: m.IP, NodeName: m.NodeName})
	}
	return spec, false
}

// localImage describes the image if the cluster or the local store has it.
func (s *Session) localImage(ctx context.Context, found *findings, committed plan.Spec) (plan.Image, error) {
	finder, err := s.finder()
	if err != nil {
		return plan.Image{}, err
	}
	return s.chooseImage(ctx, committed, func(ctx context.Context, reference string, _ []string) (*image.Image, error) {
		img, err := finder.Local(ctx, reference)
		switch {
		case errors.Is(err, image.ErrNotFound):
			found.add(nil, api.Finding{
				Check: "image", Problem: reference + " is not in the local store, so disk space and architectures were not checked",
				Remedy: "nothing; apply fetches it, and checks them then", Warning: true,
			})
		case err != nil:
			found.add(nil, api.Finding{Check: "image", Problem: err.Error(), Remedy: "set image to a cluster image, or to the path of its archive"})
		}
		return img, nil
	})
}

// findUnlistedDuplicates sets newcomers beside the members that no listed host turned out to be.
func (s *Session) findUnlistedDuplicates(found *findings, committed plan.Spec, newcomers []*target) {
	for _, member := range committed.Hosts {
		if slices.ContainsFunc(s.targets, func(t *target) bool { return t.entry.ID == member.ID }) {
			continue
		}
		for _, t := range newcomers {
			switch h := subjectOf(t, false); {
			case h.ip == member.IP:
				found.add(t, api.Finding{
					Check: "address", Problem: "the host has the address of the member " + member.NodeName + ", but not its agent",
					Remedy: "if it was re-imaged, apply with --replace " + t.Name,
				})
			case h.nodeName == member.NodeName:
				found.add(t, api.Finding{
					Check: "name", Problem: fmt.Sprintf("the host has the same node name %s as the member at %s", h.nodeName, member.IP),
					Remedy: "rename the host, or set hostOverrides[].nodeName",
				})
			}
		}
	}
}
