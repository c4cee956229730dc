package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) backupCommand() *cobra.Command {
	var path string
	cmd := a.clusterCommand(
		"backup",
		"Write etcd's data, the keys and the spec to one archive",
		func(ctx context.Context, f *fleet.Fleet) error {
			if path == "" || path == "-" {
				return errArchiveToStdout
			}
			size, err := actions.Backup(ctx, f, path)
			if err != nil {
				return err
			}
			return a.printf("%s (%.1f MiB)", path, float64(size)/(1<<20))
		},
	)
	cmd.Flags().StringVarP(&path, "output", "o", "", "the archive to write")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var w applyFlags
	var path, identity string
	cmd := a.clusterCommand(
		"restore",
		"Roll the cluster back to a backup, or build it again from one",
		func(ctx context.Context, f *fleet.Fleet) error {
			return a.follow(ctx, f, w, func(ctx context.Context, f *fleet.Fleet, options actions.ApplyOptions) (actions.Outcome, error) {
				return actions.Restore(ctx, f, path, identity, options)
			})
		},
	)
	a.addApplyFlags(cmd, &w)
	cmd.Flags().
		BoolVar(&w.options.Prune, "prune", false, "go on although the file lacks a protection that the cluster, or on new hosts the backup, has")
	cmd.Flags().StringVarP(&path, "input", "i", "", "the archive to read")
	cmd.Flags().StringVar(&identity, "identity", "", "the file of the age key that opens it")
	cobra.CheckErr(cmd.MarkFlagRequired("input"))
	return cmd
}
