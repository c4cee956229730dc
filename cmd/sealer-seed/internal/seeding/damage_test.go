package seeding

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// reply is what a command prints. With a failure, that goes to its standard error and it exits with 1.
type reply struct {
	output, failure string
	// running, where set, is given each command line before it is answered.
	running func(line string)
}

const damagedMembership = "read /var/lib/sealer/membership.json: it is damaged: unexpected end of JSON input"

// launched finds, in a command line, the token that the launcher prints before it becomes the command.
var launched = regexp.MustCompile(`[A-Z2-7]{26}`)

// replies gives the host an SSH server on loopback, which runs nothing. It answers `id -u` as root, and every other command with r.
func (h answeringHost) replies(t *testing.T, r reply) answeringHost {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	key, err := gossh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listenErr != nil {
		t.Fatal(err, listenErr)
	}
	h.dialer, h.Address, h.KnownHosts = ssh.NewDialer(ssh.Options{}), "127.0.0.1", filepath.Join(t.TempDir(), "known_hosts")
	h.SSH = clusterfile.SSH{Port: int(netip.MustParseAddrPort(listener.Addr().String()).Port()), Passwd: clusterfile.Secret{Text: "any"}}
	t.Cleanup(func() { _ = errors.Join(listener.Close(), h.dialer.Close()) })
	config := &gossh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, sessions, requests, err := gossh.NewServerConn(conn, config)
			if err != nil {
				continue
			}
			go gossh.DiscardRequests(requests)
			for session := range sessions {
				r.send(session)
			}
		}
	}()
	return h
}

// send ignores its errors, which the client sees too.
func (r reply) send(session gossh.NewChannel) {
	channel, requests, err := session.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	request, open := <-requests
	if !open {
		return
	}
	_ = request.Reply(true, nil)
	line := string(request.Payload)
	if strings.HasSuffix(strings.TrimSuffix(line, "'"), "-u") {
		r = reply{output: "0"}
	}
	if r.running != nil {
		r.running(line)
	}
	marker := "started-" + launched.FindString(line) + "\n"
	_, _ = fmt.Fprint(channel.Stderr(), marker, r.failure)
	_, _ = fmt.Fprint(channel, marker, r.output)
	_, _ = channel.SendRequest("exit-status", false, gossh.Marshal(struct{ Status uint32 }{uint32(min(len(r.failure), 1))}))
}

func probed(info api.AgentInfo) reply {
	info.Format = release.Format
	return reply{output: "Linux x86_64\n" + string(api.Encode(info))}
}

func TestOneHostsDamagedFileHoldsUpNoOther(t *testing.T) {
	for _, role := range []plan.Role{plan.Worker, plan.Master} {
		h := newAnsweringHost(t, role, "192.0.2.2").replies(t, reply{failure: damagedMembership})
		_, err := sessionOf(h).identify(t.Context(), []*target{h.target})
		wantError(t, "the probe of a "+string(role), err, "")
		wantError(t, "what is noted of it", h.unreachable, "apply with --replace 192.0.2.2")
	}
}

// It would be dropped like one that is off, while its etcd runs on.
func TestRecoverRefusesBesideAMasterWithADamagedFile(t *testing.T) {
	m := newAnsweringHost(t, plan.Master, "192.0.2.1").replies(t, reply{failure: damagedMembership})
	s := sessionOf()
	s.provider, s.dialer = &namesake{master: m.Machine}, m.dialer
	_, err := s.Recover(t.Context(), "", errors.New)
	wantError(t, "recover", err, "may still run etcd; switch it off")
}

func TestStatusSaysWhyAnAgentCannotStart(t *testing.T) {
	for cause, r := range map[string]reply{
		damagedMembership: {failure: damagedMembership},
		"open raft's log": {output: string(api.Encode(api.AgentInfo{StartFailure: "open raft's log"}))},
	} {
		w := newAnsweringHost(t, plan.Worker, "192.0.2.2").replies(t, r)
		_, err := w.connect(t.Context())
		wantError(t, "the login", err, "")
		hosts := []plan.HostStatus{{Address: w.Name, Unreachable: true, Error: "check that the host is on"}}
		sessionOf(w).explainSilence(t.Context(), hosts)
		if hosts[0].Error != cannotStart+cause {
			t.Errorf("got %q, want %q", hosts[0].Error, cause)
		}
	}
}

func TestWithoutALeaderCommandsNameRecover(t *testing.T) {
	const remedy = "run `sealer-seed recover`"
	m := newAnsweringHost(t, plan.Master, "192.0.2.1")
	m.daemon.leaderlessCalls, m.info.MemberList = 1<<30, memberListAt(1, m.entry)
	s := sessionOf(m.replies(t, probed(m.info)))
	if status, err := s.Status(t.Context()); err != nil || !strings.Contains(fmt.Sprint(status.Warnings), remedy) {
		t.Errorf("status warns of %q: %v", status.Warnings, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The wait is cut short, as by --timeout, once it has asked again.
	go func() {
		for before := m.daemon.asked.Load(); m.daemon.asked.Load() < before+2 && ctx.Err() == nil; {
			sleep.For(ctx, time.Millisecond)
		}
		cancel()
	}()
	_, err := s.awaitView(ctx)
	wantError(t, "a wait that is cut short", err, remedy)
	_, err = sessionOf().awaitView(t.Context())
	wantError(t, "a wait that is given up", err, remedy)
}

func TestAnOlderSurvivorIsRefused(t *testing.T) {
	older, newer := newAnsweringHost(t, plan.Master, "192.0.2.1"), newAnsweringHost(t, plan.Master, "192.0.2.2")
	memberList := memberListAt(
		1,
		older.entry,
		newer.entry,
		plan.Host{ID: "3", Role: plan.Master},
		plan.Host{ID: "4", Role: plan.Master},
		plan.Host{ID: "5", Role: plan.Master},
	)
	exams := map[*target]api.RecoveryStatus{
		older.target: {EtcdIntact: true, EtcdRevision: 5},
		newer.target: {EtcdIntact: true, EtcdRevision: 9},
	}
	s := sessionOf(older, newer)
	if chosen, err := s.chooseSurvivor(t.Context(), memberList, s.targets, exams, ""); err != nil || chosen != newer.target {
		t.Errorf("without --from, the newer one is not chosen: %v", err)
	}
	_, err := s.chooseSurvivor(t.Context(), memberList, s.targets, exams, older.Name)
	wantError(t, "--from the older one", err, "192.0.2.2 has newer etcd data")
}

func TestAHostOfAnotherClusterGetsNoAdviceToDeleteThat(t *testing.T) {
	m := newAnsweringHost(t, plan.Master, "192.0.2.1")
	m.replies(t, probed(api.AgentInfo{ClusterID: "p", ClusterName: "production", MemberList: pki.MemberList{ClusterID: "p"}}))
	_, err := sessionOf(m).identify(t.Context(), []*target{m.target})
	wantError(t, "the probe", err, "list other hosts here")
	if strings.Contains(fmt.Sprint(err), "delete") {
		t.Errorf("got %v", err)
	}
}
