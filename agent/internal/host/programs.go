package host

import (
	"context"
	"io"
	"os/exec"

	"github.com/sealer-seed/sealer/internal/command"
)

// Programs runs the machine's programs. Run, Kubeadm and Script are those of package command.
type Programs struct {
	LookPath func(program string) (string, error)
	Run      func(ctx context.Context, program string, args ...string) (stdout string, _ error)
	Kubeadm  func(ctx context.Context, args ...string) error
	Script   func(ctx context.Context, name, text, dir string, env map[string]string) error
	// Start gives both of a program's streams as it writes them. The caller must call wait.
	Start func(ctx context.Context, program string, args ...string) (output io.Reader, wait func() error, _ error)
}

var localPrograms = Programs{LookPath: exec.LookPath, Run: command.Run, Kubeadm: command.Kubeadm, Script: command.Script, Start: start}

func start(ctx context.Context, program string, args ...string) (io.Reader, func() error, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	cmd.Stderr = cmd.Stdout
	return output, cmd.Wait, cmd.Start()
}
