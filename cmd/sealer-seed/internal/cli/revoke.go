package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/plan"
)

func (a *app) revokeCommand() *cobra.Command {
	var unlisted bool
	cmd := a.clusterCommand(
		"revoke NAME",
		"Revoke a kubeconfig by its name, or all of a user's",
		func(ctx context.Context, f *fleet.Fleet) error {
			if a.argument() == "" {
				return badinput.Errorf("the name is empty; `sealer-seed certs --kubeconfigs` lists them")
			}
			names, err := actions.Revoke(ctx, f, a.argument(), unlisted)
			for _, name := range names {
				err = errors.Join(err, a.printf("%s is revoked", progress.Printable(name)))
			}
			return err
		},
	)
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), cobra.NoFileCompletions
	cmd.Flags().BoolVar(&unlisted, "unlisted", false, "take the name or ID of a kubeconfig that the cluster has no record of")
	return cmd
}

func (a *app) listKubeconfigs(ctx context.Context, f *fleet.Fleet, format outputFormat) error {
	kubeconfigs, err := actions.Kubeconfigs(ctx, f)
	switch {
	case len(kubeconfigs) == 0 && err != nil:
		return err
	case format == asJSON:
		return errors.Join(a.printJSON(kubeconfigs), err)
	}
	return errors.Join(a.printKubeconfigs(kubeconfigs), err)
}

// appendKubeconfigs only warns: the hosts' certificates can be listed with every agent stopped, and these cannot.
func (a *app) appendKubeconfigs(ctx context.Context, f *fleet.Fleet) error {
	kubeconfigs, err := actions.Kubeconfigs(ctx, f)
	if err != nil {
		f.Notef("warning: some kubeconfigs may be missing:\n%v", err)
	}
	if len(kubeconfigs) == 0 {
		return nil
	}
	return errors.Join(a.printf(""), a.printKubeconfigs(kubeconfigs))
}

func (a *app) printKubeconfigs(kubeconfigs []plan.Kubeconfig) error {
	w := a.table("KUBECONFIG\tGROUPS\tISSUED BY\tEXPIRES\tSTATE")
	for _, k := range kubeconfigs {
		state := "valid"
		if !k.Revoked.IsZero() {
			state = "revoked"
		}
		name, groups, by := progress.Printable(k.Name), progress.Printable(strings.Join(k.Groups, ",")), progress.Printable(k.By)
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", name, groups, by, k.Expires.Format(time.RFC3339), state)
	}
	return w.Flush()
}
