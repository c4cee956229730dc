// Package command runs programs on this host and turns what goes wrong into a
// failure that names the command, its last output and the remedy.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

const (
	keptLines = 12
	keptBytes = 2000
)

// Error is a command that failed.
type Error struct {
	Command string
	Output  string
	Err     error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v: %s", e.Command, e.Err, e.Output) }

func (e *Error) Unwrap() error { return e.Err }

// Run runs a program, never through a shell, and returns its standard output.
// Arguments show in process lists, so they must hold no secret.
func Run(ctx context.Context, program string, args ...string) (string, error) {
	return Feed(ctx, "", program, args...)
}

// Feed is Run with standard input.
func Feed(ctx context.Context, stdin, program string, args ...string) (string, error) {
	stdout, _, err := run(ctx, stdin, program, args)
	return stdout, err
}

func run(ctx context.Context, stdin, program string, args []string) (stdout, both string, _ error) {
	cmd := exec.CommandContext(ctx, program, args...)
	var out, complaints bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &complaints
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	both = out.String() + complaints.String()
	if err == nil {
		return out.String(), both, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return out.String(), both, &Error{Command: strings.Join(cmd.Args, " "), Output: Tail(both), Err: err}
}

// Kubeadm runs the kubeadm of the cluster image.
func Kubeadm(ctx context.Context, args ...string) error {
	_, output, err := run(ctx, "", filepath.Join(plan.BinDir, "kubeadm"), args)
	logOutput(ctx, "kubeadm", output)
	return err
}

var colour = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)

func plain(output string) string { return strings.ToValidUTF8(colour.ReplaceAllString(output, ""), "") }

// Tail keeps the end of a program's output, without colours.
func Tail(output string) string {
	lines := strings.Split(strings.TrimSpace(plain(output)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-keptLines):], "\n")
	return strings.ToValidUTF8(tail[max(0, len(tail)-keptBytes):], "")
}

// Failure describes the error of a step or a task for the operator.
func Failure(step string, err error, attempts int, remedy string) *plan.Failure {
	f := &plan.Failure{Step: step, Message: err.Error(), Attempts: attempts, Remedy: remedy}
	if failed, ok := errors.AsType[*Error](err); ok {
		f.Message = strings.Replace(f.Message, failed.Error(), failed.Err.Error(), 1)
		f.Command, f.Output = failed.Command, failed.Output
	}
	return f
}
