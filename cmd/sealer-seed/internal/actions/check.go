package actions

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/preflight"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// Check runs preflight alone, and leaves hosts, provider and registries as they were.
// It needs neither the image nor quorum. What is wrong with a host is in the report, and what a plan would refuse is the error.
func Check(ctx context.Context, f *fleet.Fleet) (report preflight.Result, _ error) {
	in, err := openInputs(ctx, f)
	if err != nil {
		return report, err
	}
	defer in.close()
	hosts, err := f.FindReadOnly(ctx)
	if err != nil {
		return report, err
	}
	found := &preflight.Findings{}
	if missing := f.File.Masters.Count + f.File.Workers() - len(hosts); missing > 0 {
		found.Add(nil, api.Finding{
			Check: "provider", Problem: fmt.Sprintf("%d host(s) do not exist yet, and were not checked", missing),
			Remedy: "nothing; apply makes and checks them", Warning: true,
		})
	}
	memberList := found.Probe(ctx, hosts)
	if err := hosts.Where((*fleet.Host).IsMaster).RefuseOlderAgents(); err != nil {
		return report, err
	}
	committed, whole := committedSpec(ctx, hosts, found, memberList)
	// It fetches nothing, so it gives the image only if the local store has it.
	local := func(ctx context.Context, reference string, _ []string) (*image.Image, error) {
		img, err := in.finder.Local(ctx, reference)
		switch {
		case errors.Is(err, image.ErrNotFound):
			found.Add(nil, api.Finding{
				Check: "image", Problem: reference + " is not in the local store, so disk space and architectures were not checked",
				Remedy: "nothing; apply fetches it, and checks them then", Warning: true,
			})
		case err != nil:
			found.Add(nil, api.Finding{Check: "image", Problem: err.Error(), Remedy: "set image to a cluster image, or to the path of its archive"})
		}
		return img, nil
	}
	spec, err := in.draft(ctx, hosts, committed, local)
	if err == nil {
		err = badinput.Wrap(planner.CheckImage(spec))
	}
	if err != nil {
		return report, err
	}

	newcomers := matchMembers(hosts, committed)
	defer agents.Unstage(ctx, f, hosts)
	found.Inspect(ctx, f, spec, hosts, newcomers)
	found.CompareWithUnlisted(committed, hosts, newcomers)
	report = found.Report(hosts)
	if report.Errors > 0 || !whole || len(hosts) == 0 || ctx.Err() != nil {
		return report, context.Cause(ctx)
	}
	_, err = in.propose(ctx, hosts, proposeOptions{obtain: local, inspected: true})
	return report, err
}

// committedSpec asks the leader once, and otherwise makes do with the member list on the hosts' disks, which is not the whole spec.
func committedSpec(ctx context.Context, hosts fleet.Hosts, found *preflight.Findings, list pki.MemberList) (spec plan.Spec, whole bool) {
	if list.Generation == 0 {
		return spec, true
	}
	masters := hosts.Masters().Where(func(h *fleet.Host) bool { return h.Enrolled() && h.Info.Running })
	if v, err := masters.FirstView(ctx); err == nil {
		return v.Spec, true
	}
	remedy := plan.LostQuorumRemedy
	if hosts.LogIsLost(ctx) {
		remedy = plan.ErrLogLost.Error()
	}
	found.Add(nil, api.Finding{
		Check: "cluster", Problem: "no leader answers, so every member was taken to be installed",
		Remedy: remedy, Warning: true,
	})
	for _, m := range list.Members {
		spec.Hosts = append(spec.Hosts, plan.Host{ID: m.ID, Role: m.Role, IP: m.IP, NodeName: m.NodeName})
	}
	return spec, false
}
