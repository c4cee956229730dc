package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// fileCommand is a command that reads the Clusterfile that -f names.
func (a *app) fileCommand(use, short string, run func(ctx context.Context, path string) error) *cobra.Command {
	return a.filesCommand(use, short, func(ctx context.Context, paths []string) error {
		if len(paths) > 1 {
			return badinput.Errorf("-f is given %d times, and only status takes several; files are not merged", len(paths))
		}
		return run(ctx, paths[0])
	})
}

// filesCommand is a command for which -f may be repeated. It gets one path at least.
func (a *app) filesCommand(use, short string, run func(ctx context.Context, paths []string) error) *cobra.Command {
	var paths filePaths
	cmd := a.command(use, short, func(ctx context.Context) error { return run(ctx, paths.orDefault()) })
	cmd.Flags().VarP(&paths, "file", "f", "the Clusterfile, or - for standard input")
	a.addStrictFlag(cmd)
	return cmd
}

// stdinPath is the argument of -f that stands for standard input.
const stdinPath = "-"

// filePaths is the value of -f.
type filePaths []string

func (p *filePaths) orDefault() []string {
	if len(*p) == 0 {
		return []string{"Clusterfile"}
	}
	return *p
}

func (p *filePaths) Set(path string) error {
	*p = append(*p, path)
	return nil
}

func (p *filePaths) String() string { return p.orDefault()[0] }
func (*filePaths) Type() string     { return "string" }

// labelOf names a file in its mistakes.
func labelOf(path string) string {
	if path == stdinPath {
		return "<stdin>"
	}
	return path
}

// dirOf is where a Clusterfile's relative paths resolve. One that comes through a pipe, such as <(…) makes, has no directory of its own.
func dirOf(path string) string {
	if dir := filepath.Dir(path); !slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, dir) {
		return dir
	}
	return "."
}

func (a *app) addStrictFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.strict, "strict", false, "treat the file's warnings as mistakes")
}

// readClusterfile prints the warnings. installable may be nil.
func (a *app) readClusterfile(ctx context.Context, path string, installable func(string) error) (*clusterfile.File, error) {
	var parsed *clusterfile.File
	err := a.readAndUse(ctx, path, func(data []byte) (err error) {
		parsed, err = clusterfile.Validate(labelOf(path), data, installable)
		return err
	})
	if err != nil {
		return nil, err
	}
	return parsed, a.warn(parsed.Warnings)
}

// readAndUse returns at an interrupt, even from a pipe that stays silent, and then leaves use running.
func (a *app) readAndUse(ctx context.Context, path string, use func(data []byte) error) error {
	read := func() ([]byte, error) { return readBounded(path) }
	if path == stdinPath {
		read, a.stdinRead = a.readStdin, true
	}
	done := make(chan error, 1)
	go func() {
		data, err := read()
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
	return a.openFleet(file, path, progress.New(a.stderr), func(f *fleet.Fleet) error { return run(ctx, f) })
}

// openFleet is safe for concurrent use.
func (a *app) openFleet(file *clusterfile.File, path string, display *progress.Display, run func(*fleet.Fleet) error) error {
	home, err := home()
	if err != nil {
		return err
	}
	f, err := fleet.Open(fleet.Config{File: file, Dir: dirOf(path), Home: home, Progress: display})
	if err != nil {
		return err
	}
	defer f.Close()
	a.reachesHosts.Store(true)
	return run(f)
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

// readStdin is readBounded for standard input.
func (a *app) readStdin() ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(a.stdin, clusterfile.MaxSize+1))
	if err == nil && len(data) == 0 {
		return nil, badinput.Errorf("standard input is empty; see whether the command before the pipe has failed")
	}
	return data, badinput.Wrap(err)
}

var providerNames = []string{string(clusterfile.BareMetal), string(clusterfile.Container), string(clusterfile.AliCloud)}

var errNoSuchProvider = badinput.Errorf("--provider takes one of %s", strings.Join(providerNames, ", "))
