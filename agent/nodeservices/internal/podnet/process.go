package podnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const exitWait = 2 * time.Second

// Spawn runs this executable with args, which must lead it to Child, until it
// exits or ctx ends. The error is never nil.
//
// The child reads c from its standard input, and stops when that closes, so it
// cannot outlive even a killed parent.
func Spawn(ctx context.Context, args []string, c Config) error {
	// This name holds the running program even after an upgrade replaced its file.
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = childEnv(os.Environ(), c)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return fmt.Errorf("start the pod network's process: %w", err)
	}
	cmd.Cancel, cmd.WaitDelay = stdin.Close, exitWait
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the pod network's process: %w", err)
	}
	sendErr := json.NewEncoder(stdin).Encode(c)
	if err := errors.Join(cmd.Wait(), sendErr); err != nil {
		return fmt.Errorf("the pod network's process ended, and its own log says why: %w", err)
	}
	return errors.New("the pod network's process ended")
}

// childEnv names the node, which flannel learns in no other way. It withholds
// systemd's sockets, and HTTP proxies, which API traffic must not go through.
func childEnv(env []string, c Config) []string {
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "WATCHDOG_") || name == "NOTIFY_SOCKET"
	})
	return append(env, "NODE_NAME="+c.NodeName)
}

// Child is the other end of Spawn. It returns run's error, or nil as soon as
// ctx ends or stdin closes: run need not stop, since the process is about to.
func Child(ctx context.Context, stdin io.Reader, run func(context.Context, Config) error) error {
	var c Config
	if err := json.NewDecoder(stdin).Decode(&c); err != nil {
		return fmt.Errorf("read the pod network's settings, which sealer-node.service gives on standard input: %w", err)
	}
	if err := c.Validate(); err != nil {
		return fmt.Errorf("the pod network's settings: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, stdin)
		cancel()
	}()
	result := make(chan error, 1)
	go func() { result <- run(ctx, c) }()
	select {
	case err := <-result:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return nil
}
