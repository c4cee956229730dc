package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/preflight"
)

type checkDocument struct {
	ending
	Cluster  string          `json:"cluster"`
	Hosts    int             `json:"hosts"`
	Errors   int             `json:"errors"`
	Warnings int             `json:"warnings"`
	Findings []preflight.Row `json:"findings"`
}

func (a *app) checkCommand() *cobra.Command {
	cmd := a.clusterCommand(
		"check",
		"Run preflight, refuse what plan would, and leave the hosts as they are",
		func(ctx context.Context, f *fleet.Fleet) error {
			report, err := actions.Check(ctx, f)
			if err == nil && report.Errors > 0 {
				err = fmt.Errorf("preflight failed, with %d error(s) and %d warning(s)", report.Errors, report.Warnings)
			}
			if a.format == asJSON {
				document := checkDocument{endingOf(err), f.File.Name, report.Hosts, report.Errors, report.Warnings, orEmpty(report.Rows)}
				return cmp.Or(err, a.printDocument(document))
			}
			if report.Table != "" {
				fmt.Fprintln(a.stdout, report.Table)
			}
			if err != nil {
				return err
			}
			return a.printf("%s passes preflight on %d host(s), with %d warning(s)", f.File.Name, report.Hosts, report.Warnings)
		},
	)
	a.addDocumentFlag(cmd)
	return cmd
}
