package ssh

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sealer-seed/sealer/internal/parallel"
)

// maxRuns leaves room for pipes within sshd's default MaxSessions of 10.
const maxRuns = 5

// Host is a machine on which commands run as root. It is safe for concurrent use.
type Host struct {
	label      string
	conn       *connection
	root       elevation
	startLimit time.Duration
	runs       *semaphore.Weighted
}

// Run runs argv as root and returns its standard output, also when it fails. No shell interprets
// argv, and stdin may be nil. A command that fails gives a *CommandError, and a lost connection
// ErrUnreachable. When ctx ends or stdin fails, the command is sent SIGTERM and loses its streams.
func (h *Host) Run(ctx context.Context, stdin io.Reader, argv ...string) ([]byte, error) {
	if err := h.runs.Acquire(ctx, 1); err != nil {
		return nil, h.failure(argv, err)
	}
	defer h.runs.Release(1)
	return h.run(ctx, h.root, stdin, argv...)
}

func (h *Host) run(ctx context.Context, as elevation, stdin io.Reader, argv ...string) ([]byte, error) {
	p, err := h.start(ctx, as, argv)
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go func() {
		if stdin != nil {
			source := &inputReader{Reader: stdin}
			// A failed write means that the command stopped reading, which its status will explain.
			_, _ = io.Copy(p.stdin, source)
			if source.err != nil {
				abort(fmt.Errorf("read its input: %w", source.err))
				return
			}
		}
		_ = p.stdin.Close()
	}()
	output, err := parallel.Race(ctx, func() ([]byte, error) {
		output, _ := io.ReadAll(p.stdout)
		return output, p.wait()
	})
	if ctx.Err() != nil {
		go p.stop()
		return nil, h.failure(argv, context.Cause(ctx))
	}
	return output, err
}

// inputReader tells a failure to read from a failure to write.
type inputReader struct {
	io.Reader
	err error
}

func (r *inputReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != io.EOF {
		r.err = err
	}
	return n, err
}

// RemoteIP is the address that was dialled. It is not valid for a name that a bastion resolved.
func (h *Host) RemoteIP() netip.Addr { return h.conn.ip }

// Close ends the connection, with its commands' streams and its pipes.
func (h *Host) Close() error { return h.conn.client.Close() }

func (h *Host) failure(argv []string, cause error) error {
	return fmt.Errorf("%s: `%s`: %w", h.label, describe(argv), cause)
}
