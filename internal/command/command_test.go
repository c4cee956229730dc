//go:build unix

package command_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/plan"
)

func TestArgumentsStayText(t *testing.T) {
	const awkward = `a b; $HOME 'q' "*" \n`
	if got, err := command.Run(t.Context(), "printf", "%s", awkward); err != nil || got != awkward {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFeedReturnsOnlyStandardOutput(t *testing.T) {
	if got, err := command.Feed(t.Context(), "in\n", "sh", "-c", "echo noise >&2; cat"); err != nil || got != "in\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFailureKeepsCommandAndOutputApart(t *testing.T) {
	const script = "echo out; echo err >&2; exit 3"
	stdout, err := command.Feed(t.Context(), "a secret", "sh", "-c", script)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 3 || stdout != "out\n" {
		t.Fatalf("got %q, %v", stdout, err)
	}
	if want := "sh -c " + script + ": exit status 3: out\nerr"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	got := command.Failure("start", fmt.Errorf("join: %w", err), 2, "look")
	want := plan.Failure{
		Step:     "start",
		Message:  "join: exit status 3",
		Command:  "sh -c " + script,
		Output:   "out\nerr",
		Attempts: 2,
		Remedy:   "look",
	}
	if *got != want {
		t.Errorf("got %#v, want %#v", *got, want)
	}
}

func TestFailureWithoutACommand(t *testing.T) {
	got := command.Failure("start", errors.New("disk full"), 1, "look")
	if *got != (plan.Failure{Step: "start", Message: "disk full", Attempts: 1, Remedy: "look"}) {
		t.Errorf("got %#v", *got)
	}
}

func TestMissingProgram(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := command.Run(t.Context(), "absent", "x"); !errors.Is(err, exec.ErrNotFound) || !strings.HasPrefix(err.Error(), "absent x:") {
		t.Errorf("got %v", err)
	}
}

func TestCancellingEndsTheProgramAndGivesTheCause(t *testing.T) {
	started := filepath.Join(t.TempDir(), "started")
	if err := syscall.Mkfifo(started, 0o600); err != nil {
		t.Fatal(err)
	}
	cause := errors.New("not done in time")
	ctx, cancel := context.WithCancelCause(t.Context())
	go func() {
		_, err := os.ReadFile(started)
		cancel(errors.Join(cause, err))
	}()
	_, err := command.Run(ctx, "sh", "-c", `echo so far; : >"$1"; exec sleep 3600`, "sh", started)
	if failed, ok := errors.AsType[*command.Error](err); !ok || !errors.Is(err, cause) || failed.Output != "so far" {
		t.Errorf("got %v", err)
	}
}

func TestTail(t *testing.T) {
	for name, c := range map[string]struct{ output, want string }{
		"nothing":         {"\n", ""},
		"colours":         {"\x1b[1;31mred\x1b[0m\n", "red"},
		"many lines":      {strings.Repeat("early\n", 50) + strings.Repeat("late\n", 12), strings.Repeat("late\n", 11) + "late"},
		"a cut character": {strings.Repeat("€", 5000), strings.Repeat("€", 666)},
	} {
		if got := command.Tail(c.output); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAScriptsOutputIsLoggedWithoutItsVariables(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var log strings.Builder
	ctx := command.WithLog(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
	const script = `#!/bin/bash
printf '%s%65490s\n' "$PASS" ''; echo "files: $(ls "$TMPDIR" | wc -l), line $LINENO"; printf 'is hun\033[31mter\033[0m2\n'; echo "$SHORT $PIN"; exit 1`
	err := command.Script(ctx, "talk", script, "/", map[string]string{"PASS": "hunter2", "PIN": "1234", "SHORT": "on"})
	if want := "talk: exit status 1: files: 0, line 2\nis ${PASS}\non ${PIN}"; err == nil || err.Error() != want {
		t.Errorf("got %.200q, want %q", err, want)
	}
	if strings.Count(log.String(), "talk: ") != 3 || strings.Contains(log.String(), "r2") {
		t.Errorf("the log has %.500q", &log)
	}
}

func TestASyntaxErrorDoesNotShowTheScript(t *testing.T) {
	err := command.Script(t.Context(), "the script", "login --password hunter2 && (then", "/", nil)
	if said := fmt.Sprint(err); strings.Contains(said, "hunter2") || !strings.Contains(said, "then") {
		t.Errorf("got %s", said)
	}
}
