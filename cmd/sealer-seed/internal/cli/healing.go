package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) pauseCommand(paused bool) *cobra.Command {
	use, short, result := "resume [HOST]", "Let repairs go on, and try again those that were given up; or end a host's maintenance", "is resumed"
	if paused {
		use, short, result = "pause [HOST]", "Stop all repair, in the cluster or on one host", "is paused"
	}
	cmd := a.clusterCommand(use, short, func(ctx context.Context, f *fleet.Fleet) (err error) {
		subject := f.File.Name
		switch {
		case a.running.Flags().NArg() == 0:
			err = actions.SetPaused(ctx, f, paused)
		case paused:
			subject, err = a.argument(), actions.SetHostPaused(ctx, f, a.argument(), true)
		default:
			subject, err = a.argument(), actions.ResumeHost(ctx, f, a.argument())
		}
		if err != nil {
			return err
		}
		return a.printf("%s %s", subject, result)
	})
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), completeHost
	return cmd
}

func (a *app) recoverCommand() *cobra.Command {
	var from string
	cmd := a.clusterCommand(
		"recover",
		"Rebuild raft, and etcd if need be, after quorum or the raft log was lost for good",
		func(ctx context.Context, f *fleet.Fleet) error {
			dropped, err := actions.Recover(ctx, f, from, func(what string) error { return a.confirm(ctx, what, f.File.Name) })
			if err != nil {
				return err
			}
			if len(dropped) > 0 {
				return a.printf("%s is recovered; re-image %s, and apply adds them again", f.File.Name, strings.Join(dropped, ", "))
			}
			return a.printf("%s is recovered", f.File.Name)
		},
	)
	cmd.Flags().StringVar(&from, "from", "", "the surviving master; by default the one with the newest data")
	a.addYesFlag(cmd)
	return cmd
}
