package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) pauseCommand(paused bool) *cobra.Command {
	use, short, result := "resume [HOST]", "Let repairs go on, and try again those that were given up", "is resumed"
	if paused {
		use, short, result = "pause [HOST]", "Stop all repair, in the cluster or on one host", "is paused"
	}
	var cmd *cobra.Command
	cmd = a.clusterCommand(use, short, func(ctx context.Context, f *fleet.Fleet) (err error) {
		subject := f.File.Name
		if cmd.Flags().NArg() == 0 {
			err = actions.SetPaused(ctx, f, paused)
		} else {
			subject = cmd.Flags().Arg(0)
			err = actions.SetHostPaused(ctx, f, subject, paused)
		}
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, subject, result)
		}
		return err
	})
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), completeHost
	return cmd
}

func (a *app) recoverCommand() *cobra.Command {
	var from string
	var yes bool
	cmd := a.clusterCommand(
		"recover",
		"Rebuild raft, and etcd if need be, after quorum or the raft log was lost for good",
		func(ctx context.Context, f *fleet.Fleet) error {
			dropped, err := actions.Recover(ctx, f, from, a.confirmer(ctx, f.File.Name, yes))
			if err != nil {
				return err
			}
			result := f.File.Name + " is recovered"
			if len(dropped) > 0 {
				result += "; re-image " + strings.Join(dropped, ", ") + ", and apply adds them again"
			}
			_, err = fmt.Fprintln(a.stdout, result)
			return err
		},
	)
	cmd.Flags().StringVar(&from, "from", "", "the surviving master; by default the one with the newest data")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}
