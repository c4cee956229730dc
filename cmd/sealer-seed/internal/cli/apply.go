package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/plan"
)

// applyFlags are those of a command that commits a spec and follows the cluster.
type applyFlags struct {
	options actions.ApplyOptions
	timeout time.Duration
}

func (a *app) addApplyFlags(cmd *cobra.Command, w *applyFlags) {
	cmd.Flags().BoolVar(&w.options.Detach, "detach", false, "return once the hosts can finish without this machine")
	cmd.Flags().DurationVar(&w.timeout, "timeout", time.Hour, "how long to wait; the agents go on afterwards")
	cmd.Flags().StringArrayVar(&w.options.Replace, "replace", nil, "a host that was re-imaged, whose old agent is retired; may be repeated")
	cmd.Flags().StringVar(&w.options.Message, "message", "", "a reason or a commit, which events shows with the change")
	a.addYesFlag(cmd)
}

type applyDocument struct {
	ending
	Cluster    string `json:"cluster"`
	Changed    bool   `json:"changed"`
	Generation uint64 `json:"generation,omitempty"`
	reviewDocument
	Status plan.Status `json:"status,omitzero"`
}

func (a *app) follow(
	ctx context.Context,
	f *fleet.Fleet,
	w applyFlags,
	run func(context.Context, *fleet.Fleet, actions.ApplyOptions) (actions.Outcome, error),
) error {
	if w.timeout <= 0 {
		return badinput.Errorf("--timeout must be positive, as in 45m")
	}
	w.options.Message = strings.TrimSpace(w.options.Message)
	if len(w.options.Message) > plan.MaxMessageBytes || !utf8.ValidString(w.options.Message) {
		return badinput.Errorf("--message takes at most %d bytes of UTF-8; give a commit's hash and subject", plan.MaxMessageBytes)
	}
	w.options.Confirm = func(what string) error { return a.confirm(ctx, what, f.File.Name) }
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, w.timeout, fmt.Errorf("--timeout %s has passed", w.timeout))
	defer cancel()
	outcome, err := run(ctx, f, w.options)
	if err != nil {
		err = explainStop(ctx, w.options, outcome, err)
	} else {
		for _, warning := range outcome.Status.Warnings {
			a.note("warning: " + warning)
		}
	}
	if a.format == asJSON {
		document := applyDocument{endingOf(err), f.File.Name, outcome.Changed, outcome.Generation, documentOf(outcome.Review), outcome.Status}
		return cmp.Or(err, a.printDocument(document))
	}
	if err != nil {
		return err
	}
	return a.printf("%s %s (%s)", f.File.Name, conclusion(w.options, outcome), time.Since(began).Round(100*time.Millisecond))
}

// explainStop words an error that came of the end of the waiting, and leaves any other as it is.
func explainStop(ctx context.Context, options actions.ApplyOptions, outcome actions.Outcome, err error) error {
	switch {
	case ctx.Err() != nil && options.UpgradeAgents && len(outcome.Status.Hosts) == 0:
		return fmt.Errorf(
			"stopped: %w\nKubernetes keeps serving, but agents may be stopped until `sealer-seed apply --upgrade-agents` is run again",
			context.Cause(ctx),
		)
	case errors.Is(err, fleet.ErrNoLeader):
		return fmt.Errorf("stopped waiting: %w", err)
	case ctx.Err() != nil:
		return fmt.Errorf("stopped waiting: %w%s\n%s", context.Cause(ctx), progress.Unfinished(outcome.Status), aftermath(outcome.Status))
	}
	return err
}

// aftermath tells an operator who has stopped waiting what goes on without them.
func aftermath(last plan.Status) string {
	switch {
	case len(last.Hosts) == 0:
		return "agents that have their plan and the image carry on by themselves;\n`sealer-seed status --watch` follows them, and apply again resumes the rest"
	case slices.ContainsFunc(last.Hosts, func(h plan.HostStatus) bool {
		return h.Needed > 0 && h.Fetched == h.Needed && h.Roles[0] == plan.Master
	}):
		return "the agents carry on by themselves;\n`sealer-seed status --watch` follows them, and apply again resumes the wait"
	}
	return "the agents carry on, but may need the rest of the image from here;\n`sealer-seed status --watch` follows them, and apply again resumes the upload"
}

const (
	upgradeAgentsUsage = "first replace the cluster's agents with this seed's; no pod restarts"
	pruneUsage         = "remove the hosts, addons, objects and protections that the file lacks, and let masters become workers"
)

func (a *app) applyCommand() *cobra.Command {
	var w applyFlags
	var until string
	cmd := a.clusterCommand("apply", "Make the cluster match the Clusterfile", func(ctx context.Context, f *fleet.Fleet) error {
		w.options.StageOnly = until == string(plan.PhaseFetch)
		if until != "" && !w.options.StageOnly {
			return badinput.Errorf("--until takes only fetch")
		}
		return a.follow(ctx, f, w, actions.Apply)
	})
	a.addApplyFlags(cmd, &w)
	a.addDocumentFlag(cmd)
	cmd.Flags().StringVar(&until, "until", "", "with fetch: stage the image on the hosts, and install nothing")
	cmd.Flags().BoolVar(&w.options.Prune, "prune", false, pruneUsage)
	cmd.Flags().BoolVar(&w.options.UpgradeAgents, "upgrade-agents", false, upgradeAgentsUsage)
	return cmd
}

func conclusion(options actions.ApplyOptions, outcome actions.Outcome) string {
	switch {
	case options.Detach:
		return "no longer needs this machine; `sealer-seed status --watch` follows it"
	case options.StageOnly:
		return "has its image on every host; apply without --until installs it"
	case !outcome.Status.Ready:
		return "is installed; its Nodes turn Ready once you add a pod network"
	case !outcome.Changed:
		return "is ready, and its spec is unchanged"
	}
	return fmt.Sprintf("is ready, with %d host(s); `sealer-seed kubeconfig` prints the way in", len(outcome.Status.Hosts))
}
