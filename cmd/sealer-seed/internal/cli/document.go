package cli

import (
	"errors"
	"io"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// This file is -o json for plan, check and apply. They print one document, however they end.

// errChanges is how `plan --exit-code` ends when there are changes. It is no failure.
var errChanges = errors.New("there are changes")

// ending is the part that every document has.
type ending struct {
	ExitCode int    `json:"exitCode"`
	Error    string `json:"error,omitempty"`
	// Mistakes are the Clusterfile's.
	Mistakes []clusterfile.Problem `json:"mistakes,omitempty"`
}

// endingOf words the error of a command that has begun to run.
func endingOf(err error) ending {
	switch {
	case err == nil:
		return ending{ExitCode: exitDone}
	case errors.Is(err, errChanges):
		return ending{ExitCode: exitChanges}
	case !badinput.Is(err):
		return ending{ExitCode: exitFailed, Error: err.Error()}
	}
	e := ending{ExitCode: exitBadInput, Error: err.Error()}
	if invalid, ok := errors.AsType[*clusterfile.InvalidError](err); ok {
		e.Mistakes = invalid.Problems
	}
	return e
}

// promise records that a document is due. It is safe for concurrent use, as an interrupted command may be abandoned.
type promise struct {
	mu  sync.Mutex
	due bool
}

const printsDocument = "printsDocument"

// addDocumentFlag gives a command -o, and promises its document before anything can fail.
func (a *app) addDocumentFlag(cmd *cobra.Command) {
	a.format.addTo(cmd)
	cmd.Annotations = map[string]string{printsDocument: "yes"}
	cmd.PreRun = func(*cobra.Command, []string) { a.promiseDocument(a.format == asJSON) }
}

func (a *app) promiseDocument(due bool) {
	a.document.mu.Lock()
	defer a.document.mu.Unlock()
	a.document.due = due
}

// printDocument prints it if one is still due.
func (a *app) printDocument(document any) error {
	a.document.mu.Lock()
	defer a.document.mu.Unlock()
	if !a.document.due {
		return nil
	}
	a.document.due = false
	return a.printJSON(document)
}

// asksForDocument is for a command line that cobra has refused, perhaps before it came to -o.
func asksForDocument(cmd *cobra.Command, args []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	format := flags.StringP("output", "o", "", "")
	_ = flags.Parse(args) // the mistake is told already
	return cmd.Annotations[printsDocument] != "" && outputFormat(*format) == asJSON
}
