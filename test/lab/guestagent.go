//go:build linux

package lab

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
)

// answerTimeout bounds one request. A request that is sent while the guest reboots gets no answer.
const answerTimeout = 3 * time.Minute

// guestAgent is a client of qemu-guest-agent. It talks over a virtio serial
// port, so it works whatever a test does to the guest's network or sshd.
type guestAgent struct {
	socket string

	// mu guards the connection, which carries one request at a time.
	mu      sync.Mutex
	conn    net.Conn
	answers *bufio.Reader
}

// exec is Host.Exec. The guest agent takes stdin whole, up to 48 MiB, and keeps 16 MiB of output.
func (g *guestAgent) exec(ctx context.Context, stdin io.Reader, argv ...string) (string, error) {
	if len(argv) == 0 {
		return "", errors.New("no command to run")
	}
	// The guest agent's own "env" would replace the PATH too.
	request := map[string]any{"path": "env", "arg": append([]string{"HOME=/root"}, argv...), "capture-output": true}
	if stdin != nil {
		input, err := io.ReadAll(stdin)
		if err != nil {
			return "", err
		}
		if len(input) > 0 {
			request["input-data"] = input
		}
	}
	var process struct {
		PID int `json:"pid"`
	}
	if err := g.call(ctx, "guest-exec", request, &process); err != nil {
		return "", fmt.Errorf("run %s: %w", argv[0], err)
	}
	var status struct {
		Exited    bool   `json:"exited"`
		Code      int    `json:"exitcode"`
		Signal    int    `json:"signal"`
		Stdout    []byte `json:"out-data"`
		Stderr    []byte `json:"err-data"`
		Truncated bool   `json:"out-truncated"`
	}
	for wait := 50 * time.Millisecond; !status.Exited; wait = min(2*wait, time.Second) {
		if !sleep.For(ctx, wait) {
			return "", fmt.Errorf("run %s: %w", argv[0], context.Cause(ctx))
		}
		if err := g.call(ctx, "guest-exec-status", process, &status); err != nil {
			return "", fmt.Errorf("run %s: %w", argv[0], err)
		}
	}
	stdout := string(status.Stdout)
	switch printed := tail(stdout + string(status.Stderr)); {
	case status.Signal != 0:
		return stdout, fmt.Errorf("%s was ended by signal %d: %s", argv[0], status.Signal, printed)
	case status.Code != 0:
		return stdout, fmt.Errorf("%s exited with status %d: %s", argv[0], status.Code, printed)
	case status.Truncated:
		return stdout, fmt.Errorf("%s printed more than the guest agent keeps", argv[0])
	}
	return stdout, nil
}

// ping fails unless the guest agent answers soon.
func (g *guestAgent) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return g.call(ctx, "guest-ping", struct{}{}, new(any))
}

func (g *guestAgent) call(ctx context.Context, command string, arguments, result any) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	id := rand.Int32()
	request, err := json.Marshal(map[string]any{"execute": command, "arguments": arguments, "id": id})
	if err != nil {
		return err
	}
	if g.conn == nil {
		if g.conn, err = new(net.Dialer).DialContext(ctx, "unix", g.socket); err != nil {
			return fmt.Errorf("the machine is off: %w", err)
		}
		g.answers = bufio.NewReader(g.conn)
		// The guest cannot tell connections apart. This byte makes it drop what an earlier one left unfinished.
		request = append([]byte{0xff}, request...)
	}
	conn := g.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	answer, err := g.exchange(append(request, '\n'), id)
	if !stop() || err != nil {
		g.hangUpLocked()
	}
	switch {
	case err != nil:
		return fmt.Errorf("ask the guest agent: %w", errors.Join(context.Cause(ctx), err))
	case answer.Error != nil:
		return fmt.Errorf("the guest agent refuses %s: %s", command, answer.Error.Desc)
	}
	return json.Unmarshal(answer.Return, result)
}

type guestAnswer struct {
	ID     *int32
	Return json.RawMessage
	Error  *struct{ Desc string }
}

// exchange passes over the answers, whole or not, to requests that were given up.
func (g *guestAgent) exchange(request []byte, id int32) (guestAnswer, error) {
	if _, err := g.conn.Write(request); err != nil {
		return guestAnswer{}, err
	}
	for {
		line, err := g.answers.ReadBytes('\n')
		if err != nil {
			return guestAnswer{}, err
		}
		var answer guestAnswer
		if json.Unmarshal(line, &answer) == nil && answer.ID != nil && *answer.ID == id {
			return answer, nil
		}
	}
}

// hangUp is for when qemu has ended.
func (g *guestAgent) hangUp() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hangUpLocked()
}

func (g *guestAgent) hangUpLocked() {
	if g.conn != nil {
		_ = g.conn.Close() // nothing is left to send
		g.conn = nil
	}
}
