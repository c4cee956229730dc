package engine

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

const bootTimeout = 2 * time.Minute

// sshd reports itself active once it listens. Until systemd-user-sessions has
// run, it lets in nobody but root.
const awaitLogins = `until systemctl -q is-active ssh.service && systemctl -q is-active systemd-user-sessions.service; do sleep 0.1; done 2>/dev/null`

// Start boots a host unless it runs, and returns when sshd takes logins.
func (e *Engine) Start(ctx context.Context, name string) error {
	if _, err := e.api.ContainerStart(ctx, name, client.ContainerStartOptions{}); err != nil {
		return fmt.Errorf("start container %s: %w", name, err)
	}
	boot, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	if _, err := e.Exec(boot, name, nil, "sh", "-c", awaitLogins); err != nil {
		return fmt.Errorf("wait for sshd (see \"docker logs %s\"): %w\n%s", name, err, e.console(ctx, name))
	}
	return nil
}

// console is the end of what a host printed, or nothing if that cannot be had.
func (e *Engine) console(ctx context.Context, name string) string {
	logs, err := e.api.ContainerLogs(ctx, name, client.ContainerLogsOptions{ShowStdout: true, Tail: "15"})
	if err != nil {
		return ""
	}
	defer logs.Close()
	text, _ := io.ReadAll(logs)
	return lastLines(string(text))
}

// Kill stops a host as a power cut would, and returns when it is off.
func (e *Engine) Kill(ctx context.Context, name string) error {
	// A conflict means that it is off already.
	if _, err := e.api.ContainerKill(ctx, name, client.ContainerKillOptions{}); err != nil && !errdefs.IsConflict(err) {
		return fmt.Errorf("kill container %s: %w", name, err)
	}
	wait := e.api.ContainerWait(ctx, name, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case <-wait.Result:
		return nil
	case err := <-wait.Error:
		return fmt.Errorf("wait for container %s to stop: %w", name, err)
	}
}
