package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
)

// printf writes a line of the command's result.
func (a *app) printf(format string, args ...any) error {
	_, err := fmt.Fprintln(a.stdout, fmt.Sprintf(format, args...))
	return err
}

func (a *app) note(line string) { fmt.Fprintln(a.stderr, line) }

// table starts a result in columns, which tabs divide. Flush ends it.
func (a *app) table(header string) *tabwriter.Writer {
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, header)
	return w
}

// outputFormat is the value of -o.
type outputFormat string

const asJSON outputFormat = "json"

func (f *outputFormat) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "text or json")
	completeFlag(cmd, "output", "text", "json")
}

func (f *outputFormat) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = outputFormat(value)
	return nil
}

func (f *outputFormat) String() string { return cmp.Or(string(*f), "text") }
func (*outputFormat) Type() string     { return "format" }

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printPrivate prints what may hold credentials. A shell makes the file of a redirection readable by all, so that is undone first.
func (a *app) printPrivate(text []byte) error {
	if file, ok := a.stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			if err := file.Chmod(0o600); err != nil {
				return fmt.Errorf(
					"others can read the file on standard output, and this may hold credentials: %w; write to a file of your own, or to a pipe",
					err,
				)
			}
		}
	}
	_, err := a.stdout.Write(text)
	return err
}

var errArchiveToStdout = badinput.Errorf("-o takes the path of a file; an archive is not written to standard output")
