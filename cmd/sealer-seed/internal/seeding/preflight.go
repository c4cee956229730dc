package seeding

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// preflight examines the hosts that are still to be installed, and fails with all that it finds on all of them.
func (s *Session) preflight(ctx context.Context, spec plan.Spec, newcomers []*target) error {
	if len(newcomers) == 0 || s.inspected {
		return nil
	}
	s.notef("checking %d host(s)", len(newcomers))
	found := &findings{}
	s.inspectHosts(ctx, found, spec, newcomers)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	report := found.report(s.targets)
	if report.Errors > 0 {
		return fmt.Errorf("preflight failed, and no host was changed:\n%s", report.Table)
	}
	if report.Table != "" {
		s.Progress.Note(report.Table)
	}
	return nil
}

// inspectHosts runs preflight on the newcomers, and then sets them beside each other and the members,
// which are the other targets that have an entry. It leaves staged agents for unstage.
func (s *Session) inspectHosts(ctx context.Context, found *findings, spec plan.Spec, newcomers []*target) {
	unstaged := s.stageAgents(ctx, spec, where(newcomers, func(t *target) bool { return !enrolled(t) }))
	_ = each(newcomers, func(t *target) error { // a failure becomes a finding
		if have := spec.Image.Architectures; len(have) > 0 && !slices.Contains(have, t.arch) {
			found.add(t, api.Finding{
				Check: "architecture", Problem: fmt.Sprintf("the host is %s, and the image has only %s", t.arch, strings.Join(have, ", ")),
				Remedy: "build the image with --arch amd64,arm64",
			})
		}
		err := unstaged[t]
		if err == nil {
			err = t.runPreflight(ctx, spec)
		}
		if err != nil {
			found.add(t, failure(t, "agent", err))
			return nil
		}
		found.add(t, t.preflightResult.Findings...)
		for _, name := range t.preflightResult.Firewalls {
			found.add(t, firewallNotice(name, t.Role, spec.Network))
		}
		return nil
	})
	var subjects []*subject
	for _, t := range s.targets {
		if member := !slices.Contains(newcomers, t); !member || t.entry.ID != "" {
			subjects = append(subjects, subjectOf(t, member))
		}
	}
	checkConnectivity(ctx, found, spec.Network, subjects)
	findDuplicates(found, subjects)
	findSkew(found, subjects)
}

func (t *target) agentPath() string { return cmp.Or(t.staged, plan.AgentBinary) }

func (t *target) preflightRequest(ctx context.Context, spec plan.Spec) ([]byte, error) {
	host, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	return api.Encode(api.PreflightRequest{
		Role: t.Role, Network: spec.Network, DataRoot: spec.DataRoot, Kubernetes: spec.Image.Kubernetes, ImageBytes: spec.Image.Size,
		InternalAddress: t.InternalAddress, DialledAddress: host.RemoteIP(), NodeName: t.NodeName,
		IngressPorts: ingressPorts(spec, t.Role, t.Labels), EvictionHard: evictionHard(spec.Kubernetes),
		RunsScripts: spec.Image.Rootfs != "" && (t.Role == plan.Master || len(spec.Scripts) > 0),
	}), nil
}

func (t *target) runPreflight(ctx context.Context, spec plan.Spec) error {
	request, err := t.preflightRequest(ctx, spec)
	if err != nil {
		return err
	}
	result, err := t.askPreflight(ctx, request)
	if err == nil {
		t.preflightResult = &result
	}
	return err
}

func (t *target) askPreflight(ctx context.Context, request []byte) (api.PreflightResult, error) {
	output, err := t.run(ctx, bytes.NewReader(request), t.agentPath(), "preflight")
	if err != nil {
		return api.PreflightResult{}, err
	}
	result, err := api.Decode[api.PreflightResult](output)
	return result, t.failed("read the result of preflight", err)
}

// checkInstalledHosts examines those of which the next spec asks more than the committed one.
func (s *Session) checkInstalledHosts(ctx context.Context, committed, next plan.Spec, newcomers []*target) error {
	installed := where(s.targets, func(t *target) bool {
		return reachable(t) && !slices.Contains(newcomers, t) && (t.spared || t.info.Format == release.Format)
	})
	return each(installed, func(t *target) error {
		request, due := t.newNeeds(committed, next)
		if !due {
			return nil
		}
		result, err := t.askPreflight(ctx, api.Encode(request))
		for _, f := range result.Findings {
			err = errors.Join(err, fmt.Errorf("%s: %s, so no host was changed; %s", t.Name, f.Problem, f.Remedy))
		}
		return err
	})
}

// newNeeds asks only about what is new on an installed host: the ports of an ingress that runs there already are rightly taken.
func (t *target) newNeeds(committed, next plan.Spec) (request api.PreflightRequest, due bool) {
	request.Installed = true
	if before, _ := committed.Host(t.entry.ID); ingressPorts(committed, before.Role, before.Labels) == nil {
		request.IngressPorts = ingressPorts(next, t.Role, t.Labels)
	}
	if mode := next.Network.ProxyMode; mode == "ipvs" && mode != committed.Network.ProxyMode {
		request.Network.ProxyMode = mode
	}
	return request, request.IngressPorts != nil || request.Network.ProxyMode != ""
}
