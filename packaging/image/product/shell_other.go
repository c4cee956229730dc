//go:build !unix

package product

import (
	"context"
	"os/exec"
)

// shell prepares a RUN. Windows itself sends Ctrl-C to every process of the console.
func shell(ctx context.Context, text string) (_ *exec.Cmd, endAll func(), _ error) {
	return exec.CommandContext(ctx, "sh", "-ec", text), func() {}, nil
}
