package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) deleteCommand() *cobra.Command {
	var force bool
	cmd := a.clusterCommand(
		"delete",
		"Remove the cluster, and the hosts if a provider made them",
		func(ctx context.Context, f *fleet.Fleet) error {
			result := "does not exist"
			err := actions.Delete(ctx, f, force, func(what string) error {
				result = "is deleted"
				return a.confirm(ctx, "delete "+what, f.File.Name)
			})
			if err != nil {
				return err
			}
			return a.printf("%s %s", f.File.Name, result)
		},
	)
	a.addYesFlag(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "with ALI_CLOUD, delete a cluster of this name although the login to it fails")
	return cmd
}
