package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) checkCommand() *cobra.Command {
	return a.clusterCommand(
		"check",
		"Run preflight, refuse what plan would, and leave the hosts as they are",
		func(ctx context.Context, f *fleet.Fleet) error {
			report, err := actions.Check(ctx, f)
			if report.Table != "" {
				fmt.Fprintln(a.stdout, report.Table)
			}
			if err != nil {
				return err
			}
			if report.Errors > 0 {
				return fmt.Errorf("preflight failed, with %d error(s) and %d warning(s)", report.Errors, report.Warnings)
			}
			return a.printf("%s passes preflight on %d host(s), with %d warning(s)", f.File.Name, report.Hosts, report.Warnings)
		},
	)
}
