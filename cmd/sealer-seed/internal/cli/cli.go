// Package cli is the seed's command line. Results go to standard output, progress
// and warnings to standard error.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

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
)

type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// started is false while cobra is still parsing, when any error is one of usage.
	started bool
}

// Main runs a command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second interrupt is not caught, and so ends a clean-up that hangs.
	defer context.AfterFunc(ctx, stop)()

	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if ctx.Err() != nil {
		fmt.Fprintln(stderr) // after the terminal's ^C
	}
	fmt.Fprintln(stderr, "error:", progress.Printable(err.Error()))
	if !a.started {
		fmt.Fprintf(stderr, "see `%s --help`\n", cmd.CommandPath())
	}
	if badinput.Is(err) || !a.started {
		return exitBadInput
	}
	return exitFailed
}

func (a *app) command(use, short string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		a.started = true
		return run(cmd.Context())
	}}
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
	return filepath.Join(dir, ".sealer"), nil
}

// outputFormat is the value of -o.
type outputFormat struct{ json bool }

func (f *outputFormat) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "text or json")
	completeFlag(cmd, "output", "text", "json")
}

func (f *outputFormat) Set(value string) error {
	f.json = value == "json"
	if !f.json && value != "text" {
		return errors.New("use text or json")
	}
	return nil
}

func (f *outputFormat) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (*outputFormat) Type() string { return "format" }

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Print the version", func(context.Context) error {
		_, err := fmt.Fprintf(a.stdout, "sealer-seed %s %s/%s\n", release.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	})
}
