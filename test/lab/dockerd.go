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

	"github.com/sealer-seed/sealer/test/lab/materials"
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

func engineRuns(ctx context.Context) bool {
	pid, ok := enginePID()
	return ok && inNamespace(fmt.Sprint(pid)) && engineAnswers(ctx)
}

// dockerBuild is an engine that the lab can run.
type dockerBuild struct {
	// path is the PATH on which it finds its programs.
	path string
	// dataRoot is a folder of the cache. Two versions of Docker do not share one.
	dataRoot string
}

func debiansDocker() dockerBuild { return dockerBuild{path: os.Getenv("PATH"), dataRoot: "docker"} }

func currentDocker(ctx context.Context) (dockerBuild, error) {
	programs, err := materials.Docker(ctx)
	return dockerBuild{path: programs + ":" + os.Getenv("PATH"), dataRoot: "docker-" + materials.DockerVersion}, err
}

// restart takes down whatever is left of a lab, and starts this engine in a new one.
func (d dockerBuild) restart(ctx context.Context, cache string, log io.Writer) error {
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
	if err := writeEngineConfig(filepath.Join(cache, d.dataRoot)); err != nil {
		return err
	}
	return d.start(ctx, filepath.Join(cache, "dockerd.log"))
}

func writeEngineConfig(dataRoot string) error {
	config, err := json.Marshal(map[string]any{
		"hosts":     []string{dockerHost},
		"data-root": dataRoot,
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

func (d dockerBuild) start(ctx context.Context, logPath string) error {
	logFile, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer logFile.Close()
	// "ip netns exec" would hide the cgroup mounts.
	cmd := exec.Command("nsenter", "--net="+namespaceFile, "unshare", "--mount", "sh", "-ec", launchEngine, "sh", configFile)
	cmd.Env, cmd.Dir = append(environment(), "PATH="+d.path), "/"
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
