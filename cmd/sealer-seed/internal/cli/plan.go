package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
)

type planDocument struct {
	ending
	Cluster    string `json:"cluster"`
	Generation uint64 `json:"generation"`
	Changes    bool   `json:"changes"`
	NeedsPrune bool   `json:"needsPrune"`
	reviewDocument
	Drift     []plan.Drift `json:"drift"`
	Unchecked []string     `json:"unchecked"`
	Lines     []string     `json:"lines"`
}

// errUnchecked is how `plan --exit-code` ends when it has found no changes, but could not look everywhere.
var errUnchecked = errors.New("there may be changes, as not everything was checked for drift; see the warnings, and plan again")

// reviewDocument is what plan and apply say alike. Its lists are never null.
type reviewDocument struct {
	Disrupts bool                      `json:"disrupts"`
	Fields   []clusterfile.FieldChange `json:"fields"`
	Hosts    []planner.HostReview      `json:"hosts"`
}

func documentOf(review planner.Review) reviewDocument {
	touched := lists.Filter(review.Hosts, func(h planner.HostReview) bool { return len(h.Changes) > 0 })
	return reviewDocument{review.Disrupts, orEmpty(review.Fields), orEmpty(touched)}
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

func (a *app) planCommand() *cobra.Command {
	var options actions.ApplyOptions
	var exitCode bool
	cmd := a.clusterCommand("plan", "Show what apply would change and restart", func(ctx context.Context, f *fleet.Fleet) (verdict error) {
		planned, err := actions.Plan(ctx, f, options)
		if err != nil {
			return err
		}
		changes := len(planned.Lines) > 0
		switch {
		case exitCode && changes:
			verdict = errChanges
		case exitCode && len(planned.Unchecked) > 0:
			verdict = errUnchecked
		}
		if a.format != asJSON && errors.Is(verdict, errUnchecked) {
			return verdict
		}
		if a.format != asJSON {
			return cmp.Or(a.printf("%s", cmp.Or(strings.Join(planned.Lines, "\n"), "No changes.")), verdict)
		}
		return cmp.Or(a.printDocument(planDocument{
			ending: endingOf(verdict), Cluster: f.File.Name, Generation: planned.Generation, Changes: changes,
			NeedsPrune: planned.NeedsPrune, reviewDocument: documentOf(planned.Review), Lines: orEmpty(planned.Lines),
			Drift: orEmpty(planned.Drift), Unchecked: orEmpty(planned.Unchecked),
		}), verdict)
	})
	a.addDocumentFlag(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if there are changes")
	cmd.Flags().BoolVar(&options.UpgradeAgents, "upgrade-agents", false, upgradeAgentsUsage)
	return cmd
}
