package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/seeding"
)

func (a *app) deleteCommand() *cobra.Command {
	var yes, force bool
	cmd := a.sessionCommand(
		"delete",
		"Remove the cluster, and the hosts if a provider made them",
		func(ctx context.Context, s *seeding.Session) error {
			found := false
			err := s.Delete(ctx, force, func(what string) error {
				found = true
				if yes {
					return nil
				}
				return a.confirm(ctx, "delete "+what, s.File.Name)
			})
			if err != nil {
				return err
			}
			result := "is deleted"
			if !found {
				result = "does not exist"
			}
			_, err = fmt.Fprintln(a.stdout, s.File.Name, result)
			return err
		},
	)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&force, "force", false, "with ALI_CLOUD, delete a cluster of this name although the login to it fails")
	return cmd
}
