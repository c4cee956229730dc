package host

import (
	"context"
	"io"
	"os/exec"

	"github.com/sealer-seed/sealer/internal/command"
)

// Programs runs the machine's programs. Run, Kubeadm and Script are those of package command.
type Programs interface {
	LookPath(program string) (string, error)
	Run(ctx context.Context, program string, args ...string) (stdout string, _ error)
	Kubeadm(ctx context.Context, args ...string) error
	Script(ctx context.Context, name, text, dir string, env map[string]string) error
	// Start gives both of a program's streams as it writes them. The caller must call wait.
	Start(ctx context.Context, program string, args ...string) (output io.Reader, wait func() error, _ error)
}

type programs struct{}

func (programs) LookPath(program string) (string, error) { return exec.LookPath(program) }

func (programs) Run(ctx context.Context, program string, args ...string) (string, error) {
	return command.Run(ctx, program, args...)
}

func (programs) Kubeadm(ctx context.Context, args ...string) error {
	return command.Kubeadm(ctx, args...)
}

func (programs) Script(ctx context.Context, name, text, dir string, env map[string]string) error {
	return command.Script(ctx, name, text, dir, env)
}

func (programs) Start(ctx context.Context, program string, args ...string) (io.Reader, func() error, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	cmd.Stderr = cmd.Stdout
	return output, cmd.Wait, cmd.Start()
}
