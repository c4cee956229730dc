//go:build unix

package ssh

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/ssh/sshtest"
)

const testPassword = "pa55 'word\" $x"

// server is an SSH server on loopback that runs commands with /bin/sh. It takes testPassword.
type server struct {
	config  ssh.ServerConfig
	hostKey ssh.Signer
	// bin is the PATH of commands; startup is shell text that runs before each.
	bin, startup string
	// accept, when set, decides whether the nth connection is served.
	accept   func(n int32, conn net.Conn) bool
	forwards bool
	// deaf makes it ignore keepalives.
	deaf bool

	port                   int
	connections, passwords atomic.Int32
}

func startServer(t *testing.T, options ...func(*server)) *server {
	s := &server{bin: t.TempDir()}
	_, s.hostKey = newKey()
	s.config.AddHostKey(s.hostKey)
	s.config.PasswordCallback = func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		s.passwords.Add(1)
		return allowIf(string(password) == testPassword)
	}
	write(t, filepath.Join(s.bin, "id"), "#!/bin/sh\necho 0\n")
	if err := os.Symlink(must(exec.LookPath("env")), filepath.Join(s.bin, "env")); err != nil {
		t.Fatal(err)
	}
	for _, option := range options {
		option(s)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	s.port = listener.Addr().(*net.TCPAddr).Port
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(s.connections.Add(1), conn)
		}
	}()
	return s
}

func allowIf(ok bool) (*ssh.Permissions, error) {
	if !ok {
		return nil, errors.New("denied")
	}
	return nil, nil
}

func forwarding(s *server) { s.forwards = true }

func authorize(key ssh.PublicKey) func(*server) {
	return func(s *server) {
		s.config.PublicKeyCallback = func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
			return allowIf(sameKey(offered, key))
		}
	}
}

func (s *server) target() Target {
	return s.login(clusterfile.SSH{Passwd: clusterfile.Secret{Text: testPassword}})
}

func (s *server) login(login clusterfile.SSH) Target {
	login.Port = s.port
	return Target{Address: "127.0.0.1", SSH: login}
}

func (s *server) name() string { return "[127.0.0.1]:" + strconv.Itoa(s.port) }

func (s *server) serve(n int32, conn net.Conn) {
	defer conn.Close()
	if s.accept != nil && !s.accept(n, conn) {
		return
	}
	_, channels, requests, err := ssh.NewServerConn(conn, &s.config)
	if err != nil {
		return
	}
	if !s.deaf {
		go ssh.DiscardRequests(requests)
	}
	for opened := range channels {
		switch {
		case opened.ChannelType() == "session":
			go s.session(opened)
		case s.forwards:
			go sshtest.Forward(opened)
		default:
			_ = opened.Reject(ssh.Prohibited, "open failed")
		}
	}
}

func (s *server) session(opened ssh.NewChannel) {
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	request := <-requests
	var run struct{ Line string }
	if request == nil || request.Type != "exec" || ssh.Unmarshal(request.Payload, &run) != nil {
		return
	}
	_ = request.Reply(true, nil)
	cmd := exec.Command("/bin/sh", "-c", s.startup+"\nexec "+run.Line)
	cmd.Env = []string{"PATH=" + s.bin}
	if !exists(filepath.Join(s.bin, "no-system-path")) {
		cmd.Env[0] += ":/usr/bin:/bin"
	}
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	stdin := must(cmd.StdinPipe())
	if cmd.Start() != nil {
		return
	}
	go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
	go func() {
		for request := range requests {
			if request.Type == "signal" {
				_ = cmd.Process.Signal(syscall.SIGTERM)
			}
		}
	}()
	_ = cmd.Wait()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(uint8(cmd.ProcessState.ExitCode()))}))
}
