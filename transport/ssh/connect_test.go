//go:build unix

package ssh

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func closedPort() *server {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return &server{port: listener.Addr().(*net.TCPAddr).Port}
}

// silent makes a server that accepts and says nothing, and reports each connection.
func silent(accepted chan<- struct{}) func(*server) {
	return func(s *server) {
		s.accept = func(_ int32, conn net.Conn) bool {
			accepted <- struct{}{}
			_, _ = io.Copy(io.Discard, conn)
			return false
		}
	}
}

func TestDroppedConnectionsAreRetried(t *testing.T) {
	d, _ := newDialer(t)
	d.limits.retryFor = time.Hour
	dial(t, d, startServer(t, func(s *server) { s.accept = func(n int32, _ net.Conn) bool { return n > 3 } }).target())
}

func TestAClosedPortAndASilentHostAreUnreachable(t *testing.T) {
	d, _ := newDialer(t)
	wantUnreachable(t, dialError(t, d, closedPort().target()), "root@127.0.0.1", "refused", "2 attempts")
	d.limits.handshake = 20 * time.Millisecond
	err := dialError(t, d, startServer(t, silent(make(chan struct{}, 2))).target())
	wantUnreachable(t, err, "no answer")
	if errors.Is(err, context.DeadlineExceeded) {
		t.Error("an attempt's deadline passes for the caller's")
	}
}

func TestHandshakesAreBoundedAndCancelled(t *testing.T) {
	d, _ := newDialer(t)
	d.limits.handshake = time.Hour
	accepted := make(chan struct{}, 2*maxHandshakes)
	s := startServer(t, silent(accepted))
	ctx, cancel := context.WithCancel(t.Context())
	var dials sync.WaitGroup
	for range 2 * maxHandshakes {
		dials.Go(func() {
			if _, err := d.Dial(ctx, s.target()); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnreachable) {
				t.Errorf("got %v", err)
			}
		})
	}
	for range maxHandshakes {
		<-accepted
	}
	// Dials with no bound might merely be late, so the turns are counted too.
	if taken := len(d.handshakes); taken != maxHandshakes {
		t.Errorf("%d handshakes hold %d turns", maxHandshakes, taken)
	}
	if extra := len(accepted); extra > 0 {
		t.Errorf("%d handshakes too many", extra)
	}
	cancel()
	dials.Wait()
}

func TestKeepaliveClosesADeadConnection(t *testing.T) {
	d, _ := newDialer(t)
	d.limits.silence = 50 * time.Millisecond
	e := must(d.resolve(startServer(t, func(s *server) { s.deaf = true }).target()))
	conn := must(d.connect(t.Context(), e))
	<-conn.ended
	_, err := (&Host{conn: conn, startLimit: time.Hour}).run(t.Context(), elevation{}, nil, "true")
	wantUnreachable(t, err, "connection was lost")
}

func TestConnectionLostWhileLoggingIn(t *testing.T) {
	d, dotSSH := newDialer(t)
	key, _ := newKey()
	// dropFirst makes a server that takes any credential, but drops its first connection on seeing one.
	dropFirst := func(s *server) {
		first := make(chan net.Conn, 1)
		s.accept = func(n int32, conn net.Conn) bool {
			if n == 1 {
				first <- conn
			}
			return true
		}
		judge := func() (*ssh.Permissions, error) {
			if len(first) > 0 {
				_ = (<-first).Close()
			}
			return nil, nil
		}
		s.config.PasswordCallback = func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) { return judge() }
		s.config.PublicKeyCallback = func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return judge() }
	}
	dial(t, d, startServer(t, dropFirst).login(clusterfile.SSH{PK: writeKey(t, dotSSH+"/key", key, "")}))
	wantUnreachable(t, dialError(t, d, startServer(t, dropFirst).target()), "while logging in")
}

// As with a busy host, or PAM that asks a directory.
func TestAHostThatIsSlowToCheckALoginIsAwaited(t *testing.T) {
	d, _ := newDialer(t)
	d.limits.handshake = 3 * time.Second
	s := startServer(t, func(s *server) {
		check := s.config.PasswordCallback
		s.config.PasswordCallback = func(conn ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			time.Sleep(d.limits.handshake + 100*time.Millisecond)
			return check(conn, password)
		}
	})
	dial(t, d, s.target())
}
