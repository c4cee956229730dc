package netpol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
)

// part is something that can fail by itself.
type part int

const (
	writingRules part = iota
	knowingCluster
	readingSandboxes
	reachingAPI
	saving
	// apiAway is only logged.
	apiAway
)

// health has the present failure of each part, and logs each as it comes.
type health struct {
	log      *slog.Logger
	mu       sync.Mutex
	failures [apiAway + 1]error
}

func (h *health) note(p part, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.failures[p]
	h.failures[p] = err
	switch {
	case err != nil && p == apiAway && before == nil:
		h.log.Warn("the rules follow the policies as they were last seen", "reason", err)
	case err != nil && p != apiAway && (before == nil || before.Error() != err.Error()):
		h.log.Warn("NetworkPolicy is not enforced as declared", "reason", err)
	}
}

const healthy = "ok"

func (h *health) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := errors.Join(h.failures[:apiAway]...); err != nil {
		return strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	return healthy
}

// listen gives each connection to the socket, until ctx ends. Whoever takes one answers it.
func listen(ctx context.Context, path string) (_ <-chan net.Conn, stop func() error, _ error) {
	_ = os.Remove(path) // a killed process has left it, if anyone
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	questions := make(chan net.Conn)
	go func() {
		for ctx.Err() == nil {
			conn, err := listener.Accept()
			if err != nil {
				sleep.For(ctx, time.Second)
				continue
			}
			select {
			case questions <- conn:
			case <-ctx.Done():
				conn.Close()
			}
		}
	}()
	return questions, listener.Close, nil
}

// ErrUnanswered is Verify's error while Run has not started, or is slow.
var ErrUnanswered = errors.New("the node services do not answer for it")

// Verify has the Run that listens on the socket look at the kernel's rules, and gives what keeps it from enforcing the policies.
func Verify(ctx context.Context, socket string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	var answer []byte
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		answer, err = io.ReadAll(conn)
	}
	if err != nil || len(answer) == 0 {
		return fmt.Errorf("%w: %w", ErrUnanswered, cmp.Or(ctx.Err(), err, io.EOF))
	}
	if string(answer) != healthy {
		return errors.New(string(answer))
	}
	return nil
}
