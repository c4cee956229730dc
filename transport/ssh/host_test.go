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

// fakeSudo speaks as sudo does. Files beside it hold the password, and change its policy.
const fakeSudo = `#!/bin/sh
dir=${0%/*}
while [ "$1" != -- ]; do
	case $1 in -n) never=1;; -k) fresh=1;; -p) shift; prompt=$1;; esac
	shift
done
shift
[ -e "$dir/requiretty" ] && { echo "sudo: sorry, you must have a tty to run sudo" >&2; exit 1; }
[ -e "$dir/nopasswd" ] && exec "$@"
[ -e "$dir/cached" ] && [ -z "$fresh" ] && exec "$@"
[ -n "$never" ] && { echo "sudo: a password is required" >&2; exit 1; }
while printf "$prompt" >&2; IFS= read -r typed; do
	echo >>"$dir/attempts"
	if [ "$typed" = "$(cat "$dir/password")" ]; then
		[ -e "$dir/denied" ] && { echo "ops is not in the sudoers file." >&2; exit 1; }
		exec "$@"
	fi
	echo "Sorry, try again." >&2
done
exit 1
`

func sudoServer(t *testing.T, password string, policy ...string) *server {
	s := startServer(t, noisy, func(s *server) { s.config.NoClientAuth = true })
	write(t, s.bin+"/id", "#!/bin/sh\necho 1000\n")
	write(t, s.bin+"/sudo", fakeSudo)
	write(t, s.bin+"/password", password)
	for _, name := range policy {
		write(t, s.bin+"/"+name, "")
	}
	return s
}

func TestSudoNeverPassesThePasswordOn(t *testing.T) {
	for _, policy := range []string{"plain", "nopasswd", "cached"} {
		t.Run(policy, func(t *testing.T) {
			d, _ := newDialer(t)
			s := sudoServer(t, testPassword, policy)
			h := dial(t, d, s.target())
			for _, change := range []func(){
				func() {},
				func() { _ = os.Remove(s.bin + "/cached") },
				func() { write(t, s.bin+"/nopasswd", "") },
			} {
				change()
				if out, err := h.Run(t.Context(), strings.NewReader("input"), "cat"); err != nil || string(out) != "input" {
					t.Errorf("got %q, %v", out, err)
				}
			}
		})
	}
}

func TestSudoRefusals(t *testing.T) {
	d, dotSSH := newDialer(t)
	s := sudoServer(t, "pa55-for-sudo")
	target := s.target()
	wantError(t, dialError(t, d, target), "sudo refused the password in passwd", "sudoPasswd")
	if attempts := len(must(os.ReadFile(s.bin + "/attempts"))); attempts != 1 {
		t.Errorf("sudo got the wrong password %d times", attempts)
	}
	target.SSH.SudoPasswd.Text = "pa55-for-sudo"
	dial(t, d, target)

	key, _ := newKey()
	target.SSH.Passwd, target.SSH.SudoPasswd, target.SSH.PK = secret{}, secret{}, writeKey(t, dotSSH+"/key", key, "")
	wantError(t, dialError(t, d, target), "sudo wants a password")
	wantError(t, dialError(t, d, sudoServer(t, testPassword, "requiretty").target()), "!requiretty")
	wantError(t, dialError(t, d, sudoServer(t, testPassword, "denied").target()), "not in the sudoers file")

	s = sudoServer(t, "", "no-system-path")
	if err := os.Remove(s.bin + "/sudo"); err != nil {
		t.Fatal(err)
	}
	wantError(t, dialError(t, d, s.target()), "has no sudo")
	s = startServer(t, func(s *server) { s.startup = "echo Your password has expired. >&2; exit 1" })
	wantError(t, dialError(t, d, s.target()), "not run commands", "Your password has expired.")
}
