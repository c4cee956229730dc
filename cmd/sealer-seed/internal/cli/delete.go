package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) deleteCommand() *cobra.Command {
	var yes, force bool
	cmd := a.clusterCommand(
		"delete",
		"Remove the cluster, and the hosts if a provider made them",
		func(ctx context.Context, f *fleet.Fleet) error {
			found := false
			err := actions.Delete(ctx, f, force, func(what string) error {
				found = true
				return a.confirmer(ctx, f.File.Name, yes)("delete " + what)
			})
			if err != nil {
				return err
			}
			result := "is deleted"
			if !found {
				result = "does not exist"
			}
			_, err = fmt.Fprintln(a.stdout, f.File.Name, result)
			return err
		},
	)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&force, "force", false, "with ALI_CLOUD, delete a cluster of this name although the login to it fails")
	return cmd
}
