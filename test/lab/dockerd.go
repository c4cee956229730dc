//go:build linux

package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	configFile = runDir + "/daemon.json"
	pidFile    = runDir + "/dockerd.pid"
	execRoot   = runDir + "/exec"
)

// The engine has a mount namespace of its own, so its mounts end with its
// processes, however those end. The two tmpfs keep it apart from any other
// engine or containerd on the machine.
const launchEngine = `
for dir in /run/containerd /run/docker; do mkdir -p $dir; mount -t tmpfs -o mode=711 tmpfs $dir; done
mount --make-rshared /
exec dockerd --config-file "$1"`

func engineAnswers(ctx context.Context) bool {
	_, err := docker(ctx, "version")
	return err == nil
}

func ensureEngine(ctx context.Context, cache string, log io.Writer) error {
	if pid, ok := enginePID(); ok && inNamespace(fmt.Sprint(pid)) && engineAnswers(ctx) {
		return nil
	}
	fmt.Fprintln(log, "lab: starting a Docker engine in the network namespace", labName)
	if err := tearDown(ctx); err != nil {
		return err
	}
	// Loopback is the only link. Each Docker network adds a bridge, which its
	// containers route to; from there no route leads on.
	if _, err := run(ctx, "ip", "netns", "add", labName); err != nil {
		return err
	}
	if _, err := run(ctx, "ip", "-netns", labName, "link", "set", "lo", "up"); err != nil {
		return err
	}
	if err := writeEngineConfig(cache); err != nil {
		return err
	}
	return startEngine(ctx, filepath.Join(cache, "dockerd.log"))
}

func writeEngineConfig(cache string) error {
	config, err := json.Marshal(map[string]any{
		"hosts":     []string{dockerHost},
		"data-root": filepath.Join(cache, "docker"),
		"exec-root": execRoot,
		"pidfile":   pidFile,
		// A relative parent keeps the containers within the limits of whoever starts the lab.
		"cgroup-parent": labName,
		"exec-opts":     []string{"native.cgroupdriver=cgroupfs"},
		// Hosts ask no name server of this machine. Docker's resolver then leaves
		// outside names unanswered, which by default stalls a lookup for 20 s.
		"dns":      []string{"127.0.0.1"},
		"dns-opts": []string{"timeout:1", "attempts:1"},
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(runDir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(configFile, config, 0o600)
}

func startEngine(ctx context.Context, logPath string) error {
	logFile, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer logFile.Close()
	// "ip netns exec" would hide the cgroup mounts.
	cmd := exec.Command("nsenter", "--net="+namespaceFile, "unshare", "--mount", "sh", "-ec", launchEngine, "sh", configFile)
	cmd.Env, cmd.Dir = environment(), "/"
	cmd.Stdout, cmd.Stderr = logFile, logFile
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start dockerd: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	ctx, exited := context.WithCancelCause(ctx)
	defer exited(nil)
	go func() {
		_ = cmd.Wait() // the state says it all
		exited(fmt.Errorf("dockerd ended with %s", cmd.ProcessState))
	}()
	if err := await(ctx, func() bool { return engineAnswers(ctx) }); err != nil {
		text, _ := os.ReadFile(logPath)
		return fmt.Errorf("wait for the lab's engine: %w\nend of %s:\n%s", err, logPath, tail(string(text)))
	}
	return nil
}

// emptyEngine removes all containers, volumes and networks.
func emptyEngine(ctx context.Context) error {
	ids, err := docker(ctx, "ps", "--all", "--quiet")
	if err != nil {
		return err
	}
	if ids != "" {
		if _, err := docker(ctx, append([]string{"rm", "--force", "--volumes"}, strings.Fields(ids)...)...); err != nil {
			return err
		}
	}
	for _, kind := range []string{"volume", "network"} {
		if _, err := docker(ctx, kind, "prune", "--force"); err != nil {
			return err
		}
	}
	return nil
}

func await(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}
