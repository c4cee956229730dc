// Package preflight examines hosts before anything is installed there: each by itself, and beside the others.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// Require examines the newcomers among the hosts, and fails with all that it finds on all of them. It leaves agents for agents.Unstage.
func Require(ctx context.Context, f *fleet.Fleet, spec plan.Spec, hosts, newcomers fleet.Hosts) error {
	if len(newcomers) == 0 {
		return nil
	}
	f.Notef("checking %d host(s)", len(newcomers))
	var found Findings
	found.Inspect(ctx, f, spec, hosts, newcomers)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	report := found.Report(hosts)
	if report.Errors > 0 {
		return fmt.Errorf("preflight failed, and no host was changed:\n%s", report.Table)
	}
	if report.Table != "" {
		f.Progress.Note(report.Table)
	}
	return nil
}

// Probe identifies the hosts, and gives their member list.
// One that cannot be used, for any reason, gets a finding and counts as unreachable.
func (found *Findings) Probe(ctx context.Context, hosts fleet.Hosts) pki.MemberList {
	exclude := func(h *fleet.Host, f api.Finding) {
		found.Add(h, f)
		h.Unreachable, h.Info = errors.New(f.Problem), api.AgentInfo{}
	}
	fleet.Visit(hosts, func(h *fleet.Host) {
		if err := errors.Join(h.Probe(ctx), h.Unreachable); err != nil {
			exclude(h, failure(h, "login", err))
		}
	})
	return hosts.NewestMemberList(func(h *fleet.Host, problem, remedy string) {
		exclude(h, api.Finding{Check: "cluster", Problem: "the host " + problem, Remedy: remedy})
	})
}

// Inspect runs preflight on the newcomers, and then sets them beside each other and the members,
// which are the other hosts that have an entry. It leaves agents for agents.Unstage.
func (found *Findings) Inspect(ctx context.Context, f *fleet.Fleet, spec plan.Spec, hosts, newcomers fleet.Hosts) {
	unstaged := agents.Stage(ctx, f, spec, hosts.Masters(), newcomers.Without(newcomers.Enrolled()...))
	fleet.Visit(newcomers, func(h *fleet.Host) {
		if have := spec.Image.Architectures; len(have) > 0 && !slices.Contains(have, h.Arch) {
			found.Add(h, api.Finding{
				Check: "architecture", Problem: fmt.Sprintf("the host is %s, and the image has only %s", h.Arch, strings.Join(have, ", ")),
				Remedy: "build the image with --arch amd64,arm64",
			})
		}
		var result api.PreflightResult
		err := unstaged[h]
		if err == nil {
			result, err = fleet.Call(ctx, h, api.CallPreflight, needs(h, spec))
		}
		if err != nil {
			found.Add(h, failure(h, "agent", err))
			return
		}
		h.Preflight = &result
		found.Add(h, result.Findings...)
		for _, name := range result.Firewalls {
			found.Add(h, firewallNotice(name, h.Role, spec.Network))
		}
	})
	var subjects []*subject
	for _, h := range hosts {
		if member := !slices.Contains(newcomers, h); !member || h.Entry.ID != "" {
			subjects = append(subjects, subjectOf(h, member))
		}
	}
	checkConnectivity(ctx, found, spec.Network, subjects)
	findDuplicates(found, subjects)
	findSkew(found, subjects)
}

// RequireInstalled examines those installed hosts of which the next spec asks more than the committed one.
func RequireInstalled(ctx context.Context, committed, next plan.Spec, installed fleet.Hosts) error {
	return installed.Reachable().Each(func(h *fleet.Host) error {
		request, due := newNeeds(h, committed, next)
		canAnswer := h.Spared || h.Info.Format == release.Format
		if !due || !canAnswer {
			return nil
		}
		result, err := fleet.Call(ctx, h, api.CallPreflight, request)
		for _, f := range result.Findings {
			err = errors.Join(err, fmt.Errorf("%s: %s, so no host was changed; %s", h.Name, f.Problem, f.Remedy))
		}
		return err
	})
}
