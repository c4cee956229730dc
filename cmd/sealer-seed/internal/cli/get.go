package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) getCommand() *cobra.Command {
	var generation uint64
	var writeFiles bool
	cmd := a.clusterCommand("get", "Print the committed spec as a Clusterfile", func(ctx context.Context, f *fleet.Fleet) (err error) {
		var text []byte
		switch {
		case generation > 0:
			text, err = actions.GetGeneration(ctx, f, generation, writeFiles)
		case a.given("generation", "write-files"):
			err = badinput.Errorf("give --generation a number from 1; `sealer-seed events` shows what each generation changed")
		default:
			text, err = actions.Get(ctx, f)
		}
		if err != nil {
			return err
		}
		return a.printPrivate(text)
	})
	cmd.Flags().
		Uint64Var(&generation, "generation", 0, "print this generation, with the Clusterfile's SSH logins; to apply it is to roll back")
	cmd.Flags().BoolVar(&writeFiles, "write-files", false, "with --generation, write the files that have changed since to generation-N/")
	return cmd
}
