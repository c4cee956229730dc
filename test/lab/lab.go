//go:build linux

// Package lab runs a Docker engine inside a network namespace with no route
// out, and gives end-to-end tests hosts in it. It needs root on Debian 12.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

const (
	// labName names the network namespace and the cgroup parent.
	labName       = "sealer-lab"
	namespaceFile = "/run/netns/" + labName
	runDir        = "/run/" + labName
	lockFile      = runDir + ".lock"
	dockerHost    = "unix://" + runDir + "/docker.sock"
)

// Up makes the lab ready, from whatever state it is in, and tells log what it does.
// An engine that runs is kept. Otherwise it starts Debian's Docker.
func Up(ctx context.Context, log io.Writer) error { return up(ctx, debiansDocker(), log) }

// UpOnCurrentDocker takes the lab down, and starts it on the current Docker. It builds that first, so it runs outside the lab.
func UpOnCurrentDocker(ctx context.Context, log io.Writer) error {
	build, err := currentDocker(ctx)
	if err != nil {
		return err
	}
	if err := Down(ctx); err != nil {
		return err
	}
	return up(ctx, build, log)
}

func up(ctx context.Context, build dockerBuild, log io.Writer) error {
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock()
	cache, err := materials.CacheDir()
	if err != nil {
		return err
	}
	if err := installPackages(ctx, needed, log); err != nil {
		return err
	}
	if !engineRuns(ctx) {
		if err := build.restart(ctx, cache, log); err != nil {
			return err
		}
	}
	return ensureBaseImage(ctx, cache, log)
}

// Down removes the lab's containers, virtual machines, engine and namespace. Images stay cached.
func Down(ctx context.Context) error {
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock()
	var emptied error
	if engineAnswers(ctx) {
		emptied = emptyEngine(ctx)
	}
	return errors.Join(emptied, tearDown(ctx))
}

// Enter replaces this process with argv inside the lab, so that signals and the
// exit status are the command's own. It returns only on failure.
func Enter(argv []string) error {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return err
	}
	return syscall.Exec(nsenter, append([]string{"nsenter", "--net=" + namespaceFile, "--"}, argv...), environment())
}

// Require says why end-to-end tests cannot run in this process, if they cannot.
func Require() error {
	const remedy = `run them with "make test", or under "go run ./test/lab/cmd/lab run --"`
	if os.Getenv("SEALER_LAB") != "1" || os.Getenv("DOCKER_HOST") != dockerHost || !inNamespace("self") {
		return errors.New("end-to-end tests run only inside the lab's network namespace: " + remedy)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := pingEngine(ctx); err != nil {
		return fmt.Errorf("end-to-end tests need the lab's engine: %s: %w", remedy, err)
	}
	return nil
}

// environment is this process's, aimed at the lab's engine and at no proxy.
func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "DOCKER_") || slices.Contains([]string{"SEALER_LAB", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, name)
	})
	return append(env, "DOCKER_HOST="+dockerHost, "SEALER_LAB=1")
}

// lock makes commands that change the lab take turns.
func lock() (unlock func(), err error) { return lockPath(lockFile) }

func lockPath(path string) (unlock func(), err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the lab makes a network namespace and runs a Docker engine, so it needs root")
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { file.Close() }, nil
}

// run returns a command's output; a failure carries it.
func run(ctx context.Context, argv ...string) (string, error) {
	return output(exec.CommandContext(ctx, argv[0], argv[1:]...))
}

func docker(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Env = environment()
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, tail(string(stdout)+stderr.String()))
	}
	return string(stdout), nil
}

func tail(text string) string { return text[max(0, len(text)-3000):] }
