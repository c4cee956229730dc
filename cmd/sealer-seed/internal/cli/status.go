package cli

import (
	"context"
	"encoding/json"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const watchInterval = 2 * time.Second

func (a *app) statusCommand() *cobra.Command {
	var format outputFormat
	var watch, exitCode bool
	show := func(ctx context.Context, f *fleet.Fleet) error {
		var shown plan.Status
		display := progress.New(a.stdout)
		hosts, err := f.Find(ctx)
		for {
			var status plan.Status
			if err == nil {
				status, err = actions.Status(ctx, f.File.Name, hosts)
			}
			changed := !reflect.DeepEqual(status, shown)
			switch {
			case watch && ctx.Err() != nil:
				return nil //nolint:nilerr // an interrupt is how a watch ends
			case err != nil:
				return err
			case watch && format != asJSON && display.Live():
				display.Status(status)
			case changed && format == asJSON && watch:
				err = json.NewEncoder(a.stdout).Encode(status)
			case changed && format == asJSON:
				err = a.printJSON(status)
			case changed:
				progress.WriteStatus(a.stdout, f.File.Name, status)
			}
			shown = status
			if err == nil && exitCode && !status.Ready {
				return notReady(f.File.Name)
			}
			if err != nil || !watch {
				return err
			}
			sleep.For(ctx, watchInterval)
		}
	}
	cmd := a.filesCommand("status", "Show the cluster and its hosts, or several clusters", func(ctx context.Context, paths []string) error {
		switch {
		case len(paths) == 1:
			return a.withFleet(ctx, paths[0], show)
		case watch:
			return badinput.Errorf("--watch follows one cluster; give -f once")
		}
		return a.statusOfClusters(ctx, paths, format, exitCode)
	})
	cmd.Flag("file").Usage += "; repeat it for a table of clusters"
	format.addTo(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 1 if a cluster is not ready")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the cluster until interrupted; with -o json, one line each")
	cmd.MarkFlagsMutuallyExclusive("watch", "exit-code")
	return cmd
}
