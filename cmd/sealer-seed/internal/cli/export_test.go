package cli

import (
	"context"
	"io"
)

// Execute is Main for a process that goes on afterwards: it catches no signal.
func Execute(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return (&app{stdin: stdin, stdout: stdout, stderr: stderr}).execute(context.Background(), args)
}
