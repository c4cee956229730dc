package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const clustersAtOnce = 32

// statusOfClusters prints a row for each file, whatever becomes of the others, and then fails for those that gave no status.
func (a *app) statusOfClusters(ctx context.Context, paths []string, format outputFormat, wantReady bool) error {
	if i := slices.Index(paths, stdinPath); i >= 0 && slices.Contains(paths[i+1:], stdinPath) {
		return badinput.Errorf("standard input holds one Clusterfile; give -f - once")
	}
	type cluster struct {
		path string
		file *clusterfile.File
		err  error
	}
	var clusters []*cluster
	for _, path := range paths {
		file, err := a.readClusterfile(ctx, path, nil)
		clusters = append(clusters, &cluster{path, file, err})
	}
	notes := progress.New(a.stderr)
	rows := parallel.Map(clusters, clustersAtOnce, func(c *cluster) progress.Cluster {
		row := progress.Cluster{File: c.path}
		if c.err == nil {
			row.Name = c.file.Name
			c.err = a.openFleet(c.file, c.path, notes, func(f *fleet.Fleet) (err error) {
				row.Status, err = statusOf(ctx, f)
				return err
			})
		}
		if c.err != nil {
			row.Error = c.err.Error()
		}
		return row
	})
	var failures []error
	for i, row := range rows {
		if row.Status == nil {
			failures = append(failures, fmt.Errorf("%s: %w", cmp.Or(row.Name, row.File), clusters[i].err))
		} else if wantReady && !row.Status.Ready {
			failures = append(failures, notReady(row.Name))
		}
	}
	if format == asJSON {
		failures = append(failures, a.printJSON(rows))
	} else {
		progress.WriteClusters(a.stdout, rows)
	}
	return errors.Join(failures...)
}

func statusOf(ctx context.Context, f *fleet.Fleet) (*plan.Status, error) {
	hosts, err := f.Find(ctx)
	if err != nil {
		return nil, err
	}
	status, err := actions.Status(ctx, f.File.Name, hosts)
	if err != nil {
		return nil, err
	}
	return &status, nil
}

func notReady(name string) error { return fmt.Errorf("%s is not ready", name) }
