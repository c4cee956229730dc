// Package cli is the seed's command line. Results go to standard output, progress
// and warnings to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/packaging/release"
)

// The exit codes.
const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
	exitChanges  = 3
)

type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// running is nil while cobra is still parsing, when any error is one of usage.
	running *cobra.Command
	// yes answers every question beforehand, and strict makes mistakes of a file's warnings.
	yes, strict bool
	// format is -o of a command that prints a document.
	format   outputFormat
	document promise
	// stdinRead means that -f has taken standard input, so no answer can come from there.
	stdinRead bool
	// reachesHosts is set once the command may have something to undo on hosts or in a cloud when it is interrupted.
	reachesHosts atomic.Bool
}

// Main runs a command and returns its exit code. The process must then exit, as an interrupted command may still be running.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	return a.interruptible(func(ctx context.Context) int { return a.execute(ctx, args) })
}

func (a *app) execute(ctx context.Context, args []string) (exitCode int) {
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	end := endingOf(err)
	if err != nil && a.running == nil {
		end.ExitCode = exitBadInput
		a.promiseDocument(asksForDocument(cmd, args))
	}
	_ = a.printDocument(end) // only a command that has failed still owes one
	if err == nil || errors.Is(err, errChanges) {
		return end.ExitCode
	}
	if ctx.Err() != nil {
		fmt.Fprintln(a.stderr) // after the terminal's ^C
	}
	fmt.Fprintln(a.stderr, "error:", progress.Printable(err.Error()))
	if a.running == nil {
		fmt.Fprintf(a.stderr, "see `%s --help`\n", cmd.CommandPath())
	}
	return end.ExitCode
}

func (a *app) command(use, short string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		a.running = cmd
		return run(cmd.Context())
	}}
}

// argument gives the command's first, or nothing.
func (a *app) argument() string { return a.running.Flags().Arg(0) }

// given reports whether the command line has one of these flags.
func (a *app) given(flags ...string) bool {
	return slices.ContainsFunc(flags, a.running.Flags().Changed)
}

// home holds the local store, and the keys and known_hosts of hosts that a provider made.
func home() (string, error) {
	if dir := os.Getenv("SEALER_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserHomeDir()
	if err != nil {
		return "", badinput.Errorf("%w; set SEALER_HOME", err)
	}
	return filepath.Abs(filepath.Join(dir, ".sealer"))
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Print the version", func(context.Context) error {
		return a.printf("sealer-seed %s %s/%s", release.Version(), runtime.GOOS, runtime.GOARCH)
	})
}
