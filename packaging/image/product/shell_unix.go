//go:build unix

package product

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// guarded runs $1 beside a guard, which kills the whole process group once the other end of descriptor 3 is closed.
// The kernel closes that if the seed is killed, so no kind of exit leaves a process behind.
const guarded = `( (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & ); exec sh -ec "$1" 3<&-`

// shell prepares a RUN. All that it starts is killed at endAll, which must follow.
func shell(ctx context.Context, text string) (_ *exec.Cmd, endAll func(), _ error) {
	guards, ours, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", guarded, "sh", text)
	cmd.ExtraFiles = []*os.File{guards}
	// In a session of its own, a program that asks the terminal for a password fails. In only a group, it would hang.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd, func() { _, _ = guards.Close(), ours.Close() }, nil
}
