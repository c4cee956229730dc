package ssh

import (
	"errors"
	"fmt"
)

// ErrUnreachable matches, with errors.Is, a failure of the network: a host that cannot be reached,
// or a connection that was lost. A refused login or host key does not match it.
var ErrUnreachable = errors.New("unreachable over SSH")

// CommandError is a command that ran and failed.
type CommandError struct {
	Host, Command string
	// ExitCode is 128 plus the signal's number when a signal ended the command.
	ExitCode int
	// Output is the tail of the command's standard error.
	Output string
}

func (e *CommandError) Error() string {
	text := fmt.Sprintf("%s: `%s` exited with status %d", e.Host, e.Command, e.ExitCode)
	if e.Output != "" {
		text += ": " + e.Output
	}
	return text
}

// transientError is a network failure that another attempt may not meet.
type transientError struct{ error }
