package actions

import (
	"context"
	"errors"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

// Planned is what Apply would do.
type Planned struct {
	// Lines says all of it. No lines means no change.
	Lines []string
	// Review is empty if no host exists yet, or if the agents must be replaced before the spec can be read.
	Review planner.Review
	// Generation is the cluster's present one.
	Generation uint64
	NeedsPrune bool
	// Drift is what apply would mend. Unchecked says what could not be compared, and so may have drifted too.
	Drift     []plan.Drift
	Unchecked []string
}

// Plan leaves hosts, provider and registries alone.
func Plan(ctx context.Context, f *fleet.Fleet, options ApplyOptions) (planned Planned, err error) {
	planned.Lines, err = planned.describe(ctx, f, options)
	return planned, err
}

// describe gives the lines, and fills in the rest as far as it comes.
func (planned *Planned) describe(ctx context.Context, f *fleet.Fleet, options ApplyOptions) (lines []string, _ error) {
	in, err := openInputs(ctx, f)
	if err != nil {
		return nil, err
	}
	defer in.close()
	local := func(ctx context.Context, reference string, _ []string) (*image.Image, error) {
		img, err := in.finder.Local(ctx, reference)
		if errors.Is(err, image.ErrNotClusterImage) {
			lines = append(lines, "image: convert "+reference+", if it is one of sealer's")
			return nil, nil
		}
		if errors.Is(err, image.ErrNotFound) {
			lines = append(lines, "image: fetch "+reference+", which is not in the local store")
			return nil, nil
		}
		return img, err
	}
	hosts, err := f.FindReadOnly(ctx)
	if err != nil {
		return nil, err
	}
	made, err := f.Preview(ctx, hosts)
	if err != nil {
		return nil, err
	}
	for _, line := range made {
		lines = append(lines, "provider: "+line)
	}
	if len(hosts) == 0 {
		_, err := in.forNewCluster(local)(ctx, f.File.Image, nil)
		return lines, err
	}
	var agentLines []string
	if options.UpgradeAgents {
		var blind bool
		agentLines, blind, err = planUpgrade(ctx, f, hosts)
		if err == nil && blind {
			err = in.refuseEarly(ctx, hosts, local)
		}
		if err != nil || blind {
			return append(agentLines, lines...), err
		}
	}
	defer agents.Unstage(ctx, f, hosts)
	p, err := in.propose(ctx, hosts, proposeOptions{ApplyOptions: options, obtain: local})
	if err != nil {
		return append(agentLines, lines...), err
	}
	planned.Review, planned.Generation = p.review, p.committed.Status.Generation
	planned.NeedsPrune = len(p.removals())+len(p.losses(nil))+len(p.networkLosses(nil))+len(outdated(hosts)) > 0
	lines = slices.Concat(lines, p.review.Lines(), p.volumes.lines())
	switch {
	case len(p.removals()) > 0:
		lines = append(lines, "Hosts leave their roles, so apply needs --prune.")
	case p.review.Disrupts:
		lines = append(lines, "Masters change one at a time, and then workers, up to "+p.next.Upgrade.MaxUnavailableWorker+" at once.")
	case len(lines) > 0 && len(agentLines) == 0:
		lines = append(lines, "No host's services are restarted.")
	}
	report := p.findDrift(ctx, f, options)
	for _, line := range report.Pending {
		f.Notef("warning: %s", line)
	}
	planned.Drift, planned.Unchecked = report.Drift, slices.Concat(report.Unchecked, report.Pending)
	return slices.Concat(agentLines, lines, driftLines(planned.Drift), p.policyLines(ctx), p.lossLines()), nil
}
