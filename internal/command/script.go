//go:build unix

package command

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/sealer-seed/sealer/plan"
)

// quotedLine is the line of a script that bash shows after a syntax error.
var quotedLine = regexp.MustCompile("(?m)^(bash|/dev/fd/3): [^:\n]*: `.*'$\n?")

// Script runs an operator's text with bash, in dir if that exists. The text and the variables may hold secrets, so they
// reach bash by a file and its environment, and an error has the name instead. kubectl and helm work on a master.
func Script(ctx context.Context, name, text, dir string, env map[string]string) error {
	// The script closes the descriptor by which bash has opened it, on its first line so that the numbers stay right.
	file, err := nameless("exec 3<&-; " + text)
	if err != nil {
		return err
	}
	defer file.Close()
	// A process that the script leaves behind must be able to go on writing, so this is no pipe.
	output, err := nameless("")
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.CommandContext(ctx, "bash", "/dev/fd/3")
	cmd.ExtraFiles = []*os.File{file}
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
	said := withoutValues(quotedLine.ReplaceAllString(plain(endOf(output)), ""), env)
	logOutput(ctx, name, said)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return &Error{Command: name, Output: Tail(said), Err: err}
}

// nameless makes a file that no kill can leave behind with its text.
func nameless(text string) (*os.File, error) {
	file, err := os.CreateTemp("", "sealer-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.WriteString(text)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// endOf gives what can be read of the whole lines in a file's last loggedBytes. A part of a line could be a part of a secret.
func endOf(file *os.File) string {
	var size int64
	if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	end := make([]byte, min(size, loggedBytes))
	n, _ := file.ReadAt(end, size-int64(len(end)))
	if size > loggedBytes {
		_, whole, _ := strings.Cut(string(end[:n]), "\n")
		return whole
	}
	return string(end[:n])
}
