//go:build unix

package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func forwarding(s *server) { s.forwards = true }

func behind(jump *server, target Target) Target {
	target.SSH.Bastion = &clusterfile.Bastion{Address: "127.0.0.1", SSH: jump.target().SSH}
	return target
}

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

func TestBastionIsShared(t *testing.T) {
	d, _ := newDialer(t)
	jump, s := startServer(t, forwarding), startServer(t)
	var dials sync.WaitGroup
	for range 2 * maxHandshakes {
		dials.Go(func() {
			if h, err := d.Dial(t.Context(), behind(jump, s.target())); err != nil || h.Close() != nil {
				t.Errorf("dial and close: %v", err)
			}
		})
	}
	dials.Wait()
	if n := jump.connections.Load(); n != 1 {
		t.Errorf("%d connections to the bastion", n)
	}
	for _, b := range d.bastions {
		_ = b.conn.client.Close()
		<-b.conn.ended
	}
	dial(t, d, behind(jump, s.target()))
}

func TestBastionFailures(t *testing.T) {
	d, _ := newDialer(t)
	jump, s := startServer(t, forwarding), startServer(t)
	wrong := behind(jump, s.target())
	wrong.SSH.Bastion.SSH.Passwd.Text = "pa55-wrong"
	for range 2 {
		wantError(t, dialError(t, d, wrong), "bastion", "refused")
	}
	if n := jump.passwords.Load(); n != 1 {
		t.Errorf("the wrong password was sent %d times", n)
	}
	wantError(t, dialError(t, d, behind(startServer(t), s.target())), "AllowTcpForwarding")
	wantUnreachable(t, dialError(t, d, behind(jump, closedPort().target())), "through")
	wantUnreachable(t, dialError(t, d, behind(closedPort(), s.target())), "bastion")
}

func TestSSHConfig(t *testing.T) {
	d, dotSSH := newDialer(t)
	key, signer := newKey()
	allow := authorize(signer.PublicKey())
	first, second, s := startServer(t, allow, forwarding), startServer(t, allow, forwarding), startServer(t, allow)
	writeKey(t, dotSSH+"/my key-ops", key, "")
	write(t, dotSSH+"/conf.d/hosts", fmt.Sprintf("Host\tother\tweb\r\n Port=%d # comment\r\n ProxyJump first,ops@second:%d\r\n", s.port, second.port))
	write(t, dotSSH+"/config", fmt.Sprintf(`Include conf.d/*
Match exec "false"
  User nobody
Host first
  Port %d
Host legacy
  ProxyCommand nc %%h %%p
Host *
  HostName 127.0.0.1
  IdentityFile "~/.ssh/my key-%%r"
  UserKnownHostsFile ~/.ssh/seen ~/.ssh/more
Match host 127.0.0.*
  User ops`, first.port))

	dial(t, d, Target{Address: "web"})
	if first.connections.Load() != 1 || second.connections.Load() != 1 || !exists(dotSSH+"/seen") || exists(dotSSH+"/known_hosts") {
		t.Error("ProxyJump or UserKnownHostsFile had no effect")
	}
	e := must(d.resolve(Target{Address: "web", SSH: clusterfile.SSH{User: "me", Port: 2, Passwd: secret{Text: "x"}}}))
	if e.user != "me" || e.address() != "127.0.0.1:2" {
		t.Errorf("the Clusterfile lost to ~/.ssh/config: %s@%s", e.user, e.address())
	}
	wantError(t, d.Check(Target{Address: "legacy"}), "ProxyCommand")
	write(t, dotSSH+"/config", "IdentityFile \"~/.ssh/my key-ops\"\nHost a\nProxyJump b\nHost b\nProxyJump a\n")
	wantError(t, d.Check(Target{Address: "a"}), "loop of ProxyJump")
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

func TestSSHConfigSparesAProvidersHost(t *testing.T) {
	d, dotSSH := newDialer(t)
	write(t, dotSSH+"/config", "Host *\n  ProxyCommand false\n")
	target := startServer(t).target()
	wantError(t, d.Check(target), "ProxyCommand")
	target.KnownHosts = t.TempDir() + "/known_hosts"
	dial(t, d, target)
}

// A provider writes its file anew for each command, so that file remembers no bastion.
func TestBastionOfAProvidersHostIsCheckedAgainstTheUsersKeys(t *testing.T) {
	d, dotSSH := newDialer(t)
	jump := startServer(t, forwarding)
	_, earlier := newKey()
	write(t, dotSSH+"/known_hosts", jump.name()+" "+authorized(earlier.PublicKey()))
	target := behind(jump, startServer(t).target())
	target.KnownHosts = t.TempDir() + "/known_hosts"
	wantError(t, dialError(t, d, target), "bastion", "host key has changed")
	if jump.passwords.Load() != 0 {
		t.Error("the password was sent")
	}
}
