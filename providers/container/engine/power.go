package engine

import (
	"context"
	"fmt"
	"io"
	"time"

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
