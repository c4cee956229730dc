//go:build unix

package ssh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// noisy is a login shell that prints on both streams, and traces the command line.
func noisy(s *server) { s.startup = `echo welcome; printf 'no newline'; echo warning >&2; set -x` }

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestRunKeepsArgumentsAndStreams(t *testing.T) {
	d, _ := newDialer(t)
	h := dial(t, d, startServer(t, noisy).target())
	words := []string{"", "a b", `'`, `\`, `\'"`, "$(id)", "`id`", "*", "~", "x\ny", "; exit 3", "#", "é", "a=b"}
	out, err := h.Run(t.Context(), nil, append([]string{"printf", "%s|"}, words...)...)
	if want := strings.Join(words, "|") + "|"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
	data := randomBytes(5 << 20)
	if out, err := h.Run(t.Context(), bytes.NewReader(data), "cat"); err != nil || !bytes.Equal(out, data) {
		t.Errorf("cat gave %d bytes, %v", len(out), err)
	}
}

func TestRunFailures(t *testing.T) {
	d, _ := newDialer(t)
	h := dial(t, d, startServer(t, noisy).target())
	endless, _ := io.Pipe()
	defer endless.Close()
	_, err := h.Run(t.Context(), endless, "sh", "-c", "echo oops >&2; exit 3")
	if failed, ok := errors.AsType[*CommandError](err); !ok || failed.ExitCode != 3 || failed.Output != "oops" {
		t.Errorf("got %#v", err)
	}
	_, err = h.Run(t.Context(), nil, "no-such-program")
	if failed, ok := errors.AsType[*CommandError](err); !ok || failed.ExitCode != 127 {
		t.Errorf("got %#v", err)
	}
	_, err = h.Run(t.Context(), iotest.ErrReader(errors.New("bad disk")), "cat")
	wantError(t, err, "bad disk")
	_, err = h.Run(t.Context(), nil)
	wantError(t, err, "not a command")
}

// onRead is an input that calls a function once the command runs, and then never ends.
func onRead(t *testing.T, f func()) io.Reader {
	return readerFunc(func([]byte) (int, error) { f(); <-t.Context().Done(); return 0, io.EOF })
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestRunIsInterrupted(t *testing.T) {
	d, _ := newDialer(t)
	h := dial(t, d, startServer(t).target())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := h.Run(ctx, onRead(t, cancel), "cat"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	_, err := h.Run(t.Context(), onRead(t, func() { _ = h.Close() }), "cat")
	wantUnreachable(t, err, "lost during `cat`")
}

func TestPipe(t *testing.T) {
	d, _ := newDialer(t)
	h := dial(t, d, startServer(t, noisy).target())
	ctx, cancel := context.WithCancel(t.Context())
	conn := must(h.Pipe(ctx, "cat"))
	cancel()

	_ = conn.SetReadDeadline(time.Unix(1, 0))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	_ = conn.SetReadDeadline(time.Time{})
	data := randomBytes(5 << 20)
	go func() { _, _ = conn.Write(data) }()
	back := make([]byte, len(data))
	if _, err := io.ReadFull(conn, back); err != nil || !bytes.Equal(back, data) {
		t.Errorf("the bytes changed: %v", err)
	}
	_ = conn.Close()
	<-conn.(*pipeConn).exited

	conn = must(h.Pipe(t.Context(), "sh", "-c", "printf last; echo no socket >&2; exit 4"))
	out, err := io.ReadAll(conn)
	if failed, ok := errors.AsType[*CommandError](err); !ok || failed.Output != "no socket" || string(out) != "last" {
		t.Errorf("got %q, %v", out, err)
	}
	_, err = conn.Write([]byte("x"))
	wantError(t, err, "no socket")
}
