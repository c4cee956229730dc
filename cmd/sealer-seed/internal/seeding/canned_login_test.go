package seeding

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// launchedCommand finds the token that the seed expects back, and the command after it.
var launchedCommand = regexp.MustCompile(`\b([A-Z2-7]{26})\b(.*)`)

// withCannedLogin gives a host an SSH server on loopback that runs nothing. It says who the host is, and answers preflight with the given result.
func (h answeringHost) withCannedLogin(t *testing.T, result func(api.PreflightRequest) api.PreflightResult) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	key, err := gossh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listenErr != nil {
		t.Fatal(err, listenErr)
	}
	t.Cleanup(func() { listener.Close() })
	h.Address, h.KnownHosts, h.dialer = "127.0.0.1", filepath.Join(t.TempDir(), "known_hosts"), ssh.NewDialer(ssh.Options{})
	h.SSH = clusterfile.SSH{Port: listener.Addr().(*net.TCPAddr).Port, Passwd: clusterfile.Secret{Text: "any"}}
	t.Cleanup(func() { h.dialer.Close() })
	h.info.Format, h.info.Running, h.info.MemberList = release.Format, true, memberListAt(1, h.entry)
	identity := "Linux x86_64\n" + string(api.Encode(h.info))
	answer := func(command string, input []byte) string {
		switch {
		case strings.Contains(command, "identify"):
			return identity
		case strings.Contains(command, "preflight"):
			request, _ := api.Decode[api.PreflightRequest](input)
			return string(api.Encode(result(request)))
		}
		return "0" // to `id -u`
	}
	config := &gossh.ServerConfig{
		PasswordCallback: func(gossh.ConnMetadata, []byte) (*gossh.Permissions, error) { return &gossh.Permissions{}, nil },
	}
	config.AddHostKey(key)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, sessions, requests, err := gossh.NewServerConn(conn, config); err == nil {
				go gossh.DiscardRequests(requests)
				for session := range sessions {
					answerSession(session, answer)
				}
			}
		}
	}()
}

// answerSession leaves its errors to the seed, which then fails the test.
func answerSession(session gossh.NewChannel, answer func(command string, input []byte) string) {
	channel, requests, err := session.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	exec := <-requests
	_ = exec.Reply(true, nil)
	launched := launchedCommand.FindStringSubmatch(string(exec.Payload))
	fmt.Fprintf(channel, "started-%s\n", launched[1])
	input, _ := io.ReadAll(channel)
	fmt.Fprint(channel, answer(launched[2], input))
	_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
}

func TestStatusHasALeaderThatWasElectedWhileTheHostsWereAsked(t *testing.T) {
	master := newAnsweringHost(t, plan.Master, "192.0.2.1")
	master.withCannedLogin(t, nil)
	master.daemon.leaderlessCalls = 1
	master.daemon.view = &api.ViewResponse{SpecJson: api.Encode(plan.Spec{Name: "demo"}), StatusJson: api.Encode(plan.Status{Quorum: true})}
	if status, err := sessionOf(master).Status(t.Context()); err != nil || !status.Quorum {
		t.Errorf("quorum is %t, and it waits for %q: %v", status.Quorum, status.Waiting, err)
	}
}

func TestAnInstalledHostThatCannotLoadIPVSStopsTheChange(t *testing.T) {
	worker := newAnsweringHost(t, plan.Worker, "192.0.2.1")
	worker.withCannedLogin(t, func(request api.PreflightRequest) api.PreflightResult {
		return api.PreflightResult{Findings: []api.Finding{{Problem: "no module for " + request.Network.ProxyMode}}}
	})
	committed := plan.Spec{Hosts: []plan.Host{worker.entry}}
	next := committed
	wantError(t, "no change", sessionOf(worker).checkInstalledHosts(t.Context(), committed, next, nil), "")
	next.Network.ProxyMode = "ipvs"
	wantError(
		t,
		"the change",
		sessionOf(worker).checkInstalledHosts(t.Context(), committed, next, nil),
		"192.0.2.1: no module for ipvs, so no host was changed",
	)
}
