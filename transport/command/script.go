//go:build unix

package command

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sealer-seed/sealer/plan"
)

// Script runs an operator's text with bash, in dir if that exists. The text and the variables may hold secrets, so they
// reach bash by a file and its environment, and an error has the name instead. kubectl and helm work on a master.
func Script(ctx context.Context, name, text, dir string, env map[string]string) error {
	file, err := os.CreateTemp("", "sealer-script-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	// A process that the script leaves behind must be able to go on writing, so this is no pipe.
	output, err := os.CreateTemp("", "sealer-output-")
	if err != nil {
		return errors.Join(err, file.Close())
	}
	defer output.Close()
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close(), os.Remove(output.Name())); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "bash", file.Name())
	cmd.Stdout, cmd.Stderr, cmd.Dir = output, output, "/"
	if _, err := os.Stat(dir); err == nil {
		cmd.Dir = dir
	}
	rootfs, _, _ := strings.Cut(dir, "/"+plan.AppDir(""))
	search := strings.Join([]string{plan.BinDir, os.Getenv("PATH"), filepath.Dir(plan.HelmBinary), filepath.Join(rootfs, "bin")}, ":")
	cmd.Env = append(cmd.Environ(), "HOME=/root", "KUBECONFIG="+plan.AdminConfig, "PATH="+search)
	for variable, value := range env {
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()
	said := withoutValues(endOf(output), env)
	if logOutput(ctx, name, said); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return &Error{Command: name, Output: Tail(said), Err: err}
}

// endOf gives what can be read of a file's last loggedBytes.
func endOf(file *os.File) string {
	var size int64
	if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	end := make([]byte, min(size, loggedBytes))
	n, _ := file.ReadAt(end, size-int64(len(end)))
	return string(end[:n])
}
