package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// fileCommand is a command that reads the Clusterfile that -f names.
func (a *app) fileCommand(use, short string, run func(ctx context.Context, path string) error) *cobra.Command {
	var path string
	cmd := a.command(use, short, func(ctx context.Context) error { return run(ctx, path) })
	cmd.Flags().StringVarP(&path, "file", "f", "Clusterfile", "the Clusterfile")
	a.addStrictFlag(cmd)
	return cmd
}

func (a *app) addStrictFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.strict, "strict", false, "treat the file's warnings as mistakes")
}

// readClusterfile prints the warnings. installable may be nil.
func (a *app) readClusterfile(ctx context.Context, path string, installable func(string) error) (*clusterfile.File, error) {
	var parsed *clusterfile.File
	err := readAndUse(ctx, path, func(data []byte) (err error) {
		parsed, err = clusterfile.Validate(path, data, installable)
		return err
	})
	if err != nil {
		return nil, err
	}
	return parsed, a.warn(parsed.Warnings)
}

// readAndUse returns at an interrupt, even from a pipe that stays silent, and then leaves use running.
func readAndUse(ctx context.Context, path string, use func(data []byte) error) error {
	done := make(chan error, 1)
	go func() {
		data, err := readBounded(path)
		if err == nil {
			err = badinput.Wrap(use(data))
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (a *app) warn(warnings []clusterfile.Problem) error {
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, "warning:", warning)
	}
	if a.strict && len(warnings) > 0 {
		return badinput.Errorf("--strict allows no warning, and there are %d", len(warnings))
	}
	return nil
}

// clusterCommand is a command that works on the Clusterfile's cluster.
func (a *app) clusterCommand(use, short string, run func(context.Context, *fleet.Fleet) error) *cobra.Command {
	return a.fileCommand(use, short, func(ctx context.Context, path string) error { return a.withFleet(ctx, path, run) })
}

// withFleet runs work on the cluster of the Clusterfile at a path.
func (a *app) withFleet(ctx context.Context, path string, run func(context.Context, *fleet.Fleet) error) error {
	file, err := a.readClusterfile(ctx, path, nil)
	if err != nil {
		return err
	}
	home, err := home()
	if err != nil {
		return err
	}
	f, err := fleet.Open(fleet.Config{File: file, Dir: filepath.Dir(path), Home: home, Progress: progress.New(a.stderr)})
	if err != nil {
		return err
	}
	defer f.Close()
	a.reachesHosts.Store(true)
	return run(ctx, f)
}

// readBounded reads one byte past the limit, which is enough for the file to be refused.
func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, badinput.Errorf("%w; name the file with -f", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, clusterfile.MaxSize+1))
	return data, badinput.Wrap(err)
}

var providerNames = []string{string(clusterfile.BareMetal), string(clusterfile.Container), string(clusterfile.AliCloud)}

var errNoSuchProvider = badinput.Errorf("--provider takes one of %s", strings.Join(providerNames, ", "))
