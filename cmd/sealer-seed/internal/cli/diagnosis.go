package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/internal/scratch"
	"github.com/sealer-seed/sealer/plan"
)

func (a *app) eventsCommand() *cobra.Command {
	var format outputFormat
	var since time.Duration
	cmd := a.clusterCommand(
		"events [HOST]",
		"Show who applied what, and each repair with its cause",
		func(ctx context.Context, f *fleet.Fleet) error {
			if since < 0 {
				return badinput.Errorf("--since must be positive, as in 2h")
			}
			events, err := actions.Events(ctx, f, a.argument())
			if err != nil {
				return err
			}
			events = slices.DeleteFunc(events, func(e plan.Event) bool { return since > 0 && time.Since(e.Time) > since })
			if format == asJSON {
				return a.printJSON(events)
			}
			progress.WriteEvents(a.stdout, events)
			return nil
		},
	)
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), completeHost
	format.addTo(cmd)
	cmd.Flags().DurationVar(&since, "since", 0, "leave out what is older than this")
	return cmd
}

func (a *app) logsCommand() *cobra.Command {
	var q actions.LogQuery
	var fromAPI kubernetesLogs
	logged := slices.Concat(actions.LoggedUnits, actions.LoggedPods)
	units := strings.Join(logged, ", ")
	const summary = "Show the log of a host's steps, services or control plane, or Kubernetes' events and failing pods"
	cmd := a.clusterCommand("logs [HOST]", summary, func(ctx context.Context, f *fleet.Fleet) error {
		switch {
		case !slices.Contains(logged, q.Unit):
			return badinput.Errorf("--unit takes one of %s", units)
		case q.Step != "" && q.Unit != actions.LoggedUnits[0]:
			return badinput.Errorf("only the agent has steps; leave out --unit or --step")
		case q.Lines < 0:
			return badinput.Errorf("--lines cannot be negative")
		case fromAPI.events || fromAPI.failingPods:
			return a.showKubernetesLogs(ctx, f, fromAPI, q.Lines)
		case a.argument() == "":
			return badinput.Errorf("name a host, or give --events or --failing-pods")
		}
		silent := true
		err := actions.Logs(ctx, f, a.argument(), q, func(line string) error {
			silent = false
			_, err := io.WriteString(a.stdout, progress.Printable(line))
			return err
		})
		if err == nil && silent && ctx.Err() == nil {
			a.note("the host's logs have nothing from " + cmp.Or(q.Step, q.Unit))
		}
		return err
	})
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), completeHost
	cmd.Flags().BoolVar(&q.Follow, "follow", false, "go on until interrupted")
	cmd.Flags().StringVar(&q.Step, "step", "", "only this step or task, as status names it")
	cmd.Flags().IntVarP(&q.Lines, "lines", "n", 500, "how many of the last lines to show")
	cmd.Flags().StringVar(&q.Unit, "unit", actions.LoggedUnits[0], "one of "+units)
	completeFlag(cmd, "unit", logged...)
	fromAPI.addTo(cmd)
	return cmd
}

func (a *app) reportCommand() *cobra.Command {
	var path string
	cmd := a.clusterCommand(
		"report",
		"Write a support archive with logs and a timeline, secrets removed",
		func(ctx context.Context, f *fleet.Fleet) error {
			if path == "-" {
				return errArchiveToStdout
			}
			path = cmp.Or(path, f.File.Name+"-report-"+time.Now().UTC().Format("20060102T150405Z")+".tar.gz")
			file, err := scratch.File(func() (*os.File, error) { return createNew(path) })
			if err != nil {
				return err
			}
			defer scratch.Keep(path)
			missing, err := actions.Report(ctx, f, file)
			if err = errors.Join(err, file.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			if missing != nil {
				a.note("warning: the report lacks something:\n" + progress.Printable(missing.Error()))
			}
			a.note("Open report.html in it, and look through the logs before you pass it on.")
			return a.printf("%s", path)
		},
	)
	cmd.Flags().StringVarP(&path, "output", "o", "", "the archive to write (default NAME-report-TIME.tar.gz)")
	return cmd
}
