package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/seeding"
)

func (a *app) pauseCommand(paused bool) *cobra.Command {
	use, short, result := "resume [HOST]", "Let repairs go on, and try again those that were given up", "is resumed"
	if paused {
		use, short, result = "pause [HOST]", "Stop all repair, in the cluster or on one host", "is paused"
	}
	var cmd *cobra.Command
	cmd = a.sessionCommand(use, short, func(ctx context.Context, s *seeding.Session) (err error) {
		subject := s.File.Name
		if cmd.Flags().NArg() == 0 {
			err = s.SetPaused(ctx, paused)
		} else {
			subject = cmd.Flags().Arg(0)
			err = s.SetHostPaused(ctx, subject, paused)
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
	cmd := a.sessionCommand(
		"recover",
		"Rebuild raft, and etcd if need be, after quorum or the raft log was lost for good",
		func(ctx context.Context, s *seeding.Session) error {
			dropped, err := s.Recover(ctx, from, func(what string) error {
				if yes {
					return nil
				}
				return a.confirm(ctx, what, s.File.Name)
			})
			if err != nil {
				return err
			}
			result := s.File.Name + " is recovered"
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
