//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// runningApply is a seed that is still at work.
type runningApply struct {
	*exec.Cmd
	lines   *bufio.Scanner
	printed strings.Builder
}

// applyUntil starts an apply, and returns once it prints the words.
func (s *site) applyUntil(t *testing.T, words string) *runningApply {
	t.Helper()
	a := &runningApply{Cmd: s.command(t, apply...)}
	stderr, err := a.StderrPipe()
	check(t, err)
	check(t, a.Start())
	for a.lines = bufio.NewScanner(stderr); !strings.Contains(a.printed.String(), words); {
		if !a.lines.Scan() {
			_, printed := a.end()
			t.Fatalf("apply ended before it printed %q:\n%s", words, printed)
		}
		fmt.Fprintln(&a.printed, a.lines.Text())
	}
	return a
}

func (a *runningApply) end() (code int, printed string) {
	for a.lines.Scan() {
		fmt.Fprintln(&a.printed, a.lines.Text())
	}
	_ = a.Wait() // the code tells
	return a.ProcessState.ExitCode(), a.printed.String()
}

// started runs a command until the test ends, and gives a function that reads its output up to a line with some words.
func started(t *testing.T, cmd *exec.Cmd) (readUntil func(words string) string) {
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	giveUp := time.AfterFunc(waitLimit, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		giveUp.Stop()
		_ = cmd.Wait() // the test's context has ended it
	})
	lines := bufio.NewScanner(stdout)
	return func(words string) (read string) {
		t.Helper()
		for !strings.Contains(read, words) {
			if !lines.Scan() {
				t.Fatalf("%s ended before it printed %q:\n%s", cmd, words, read)
			}
			read += lines.Text() + "\n"
		}
		return read
	}
}
