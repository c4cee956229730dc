package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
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
	cmd.AddCommand(a.backupListCommand())
	return cmd
}

func (a *app) backupListCommand() *cobra.Command {
	var format outputFormat
	var offSiteOnly bool
	cmd := a.clusterCommand("list", "List the archives on the masters and off-site", func(ctx context.Context, f *fleet.Fleet) error {
		archives, err := actions.ListBackups(ctx, f, offSiteOnly)
		if err != nil && len(archives) == 0 {
			return err
		}
		if format == asJSON {
			return errors.Join(a.printJSON(archives), err)
		}
		table := a.table("TAKEN\tKIND\tMIB\tSOURCE")
		for _, archive := range archives {
			kind, source := progress.Printable(archive.Kind), progress.Printable(archive.Source)
			fmt.Fprintf(table, "%s\t%s\t%.1f\t%s\n", archive.Taken.Format(time.RFC3339), kind, float64(archive.Size)/(1<<20), source)
		}
		return errors.Join(table.Flush(), err)
	})
	cmd.Example = example("backup list", "backup list --off-site -o json")
	cmd.Flags().BoolVar(&offSiteOnly, "off-site", false, "ask only the bucket, and no host")
	format.addTo(cmd)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var w applyFlags
	var path, identity string
	var latest, verify bool
	cmd := a.clusterCommand(
		"restore",
		"Roll the cluster back to a backup, or build it again from one",
		func(ctx context.Context, f *fleet.Fleet) error {
			if latest {
				path = actions.NewestOffSite
			}
			if verify {
				lines, err := actions.VerifyBackup(ctx, f, path, identity)
				if err != nil {
					return err
				}
				return a.printf("%s", progress.Printable(strings.Join(lines, "\n")))
			}
			return a.follow(ctx, f, w, func(ctx context.Context, f *fleet.Fleet, options actions.ApplyOptions) (actions.Outcome, error) {
				return actions.Restore(ctx, f, path, identity, options)
			})
		},
	)
	a.addApplyFlags(cmd, &w)
	cmd.Flags().
		BoolVar(&w.options.Prune, "prune", false, "go on although the file lacks a protection that the cluster, or on new hosts the backup, has")
	cmd.Flags().StringVarP(&path, "input", "i", "", "the archive to read: a file, or a source that backup list shows")
	cmd.Flags().BoolVar(&latest, "latest", false, "read the newest off-site archive, if all are of one cluster")
	cmd.Flags().BoolVar(&verify, "verify", false, "only read and check the whole archive; change nothing")
	cmd.Flags().StringVar(&identity, "identity", "", "the file of the age key that opens it")
	cmd.MarkFlagsOneRequired("input", "latest")
	cmd.MarkFlagsMutuallyExclusive("input", "latest")
	for _, name := range []string{"detach", "timeout", "replace", "prune"} {
		cmd.MarkFlagsMutuallyExclusive("verify", name)
	}
	return cmd
}
