//go:build unix

package ssh

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestSSHConfig(t *testing.T) {
	d, dotSSH := newDialer(t)
	key, signer := newKey()
	allow := authorize(signer.PublicKey())
	first, second, s := startServer(t, allow, forwarding), startServer(t, allow, forwarding), startServer(t, allow)
	writeKey(t, dotSSH+"/my key-ops", key, "")
	write(
		t,
		dotSSH+"/conf.d/hosts",
		fmt.Sprintf("Host\tother\tweb\r\n Port=%d # comment\r\n ProxyJump first,ops@second:%d\r\n", s.port, second.port),
	)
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

func TestSSHConfigSparesAProvidersHost(t *testing.T) {
	d, dotSSH := newDialer(t)
	write(t, dotSSH+"/config", "Host *\n  ProxyCommand false\n")
	target := startServer(t).target()
	wantError(t, d.Check(target), "ProxyCommand")
	target.KnownHosts = t.TempDir() + "/known_hosts"
	dial(t, d, target)
}

func TestAJumpHostWithNoUserGetsTheLocalOne(t *testing.T) {
	d, dotSSH := newDialer(t)
	key, _ := newKey()
	writeKey(t, dotSSH+"/id_ed25519", key, "")
	write(t, dotSSH+"/config", "Host web\n  ProxyJump first,ops@second,third\nHost third\n  User gate\n")
	e := must(d.resolve(Target{Address: "web"}))
	if got := fmt.Sprint([]string{e.user, e.via.user, e.via.via.user, e.via.via.via.user}); got != "[root gate ops me]" {
		t.Errorf("from the host outwards, the users are %s", got)
	}
	e = must(d.resolve(Target{Address: "web", SSH: clusterfile.SSH{Bastion: &clusterfile.Bastion{Address: "first"}}}))
	if e.via.user != "root" {
		t.Errorf("the Clusterfile's bastion has the user %s", e.via.user)
	}
}

func TestMatchCriteria(t *testing.T) {
	for criteria, applies := range map[string]bool{
		"user ops": true, "user root": false, "user OPS": false, "localuser m?": true, "localuser ops": false,
		"!host db user ops,other": true, "!host web": false, "!exec false": false, "host": false, "all": true, "final all": false,
	} {
		d, dotSSH := newDialer(t)
		write(t, dotSSH+"/config", "User ignored\nMatch "+criteria+"\n  Port 2\n")
		e := must(d.resolve(Target{Address: "web", SSH: clusterfile.SSH{User: "ops", Passwd: secret{Text: "x"}}}))
		if (e.port == 2) != applies {
			t.Errorf("with Match %s, the port is %d", criteria, e.port)
		}
	}
}

func TestAConfigWithAByteOrderMarkKeepsItsFirstHost(t *testing.T) {
	d, dotSSH := newDialer(t)
	write(t, dotSSH+"/config", "\ufeffHost db\r\n  HostName elsewhere\r\n")
	if e := must(d.resolve(Target{Address: "web", SSH: clusterfile.SSH{Passwd: secret{Text: "x"}}})); e.host != "web" {
		t.Errorf("web is dialled as %s", e.host)
	}
}

func TestIdentityAgent(t *testing.T) {
	key, signer := newKey()
	for value, works := range map[string]bool{"${VAULT}": true, "$VAULT": true, "SSH_AUTH_SOCK": true, "none": false} {
		t.Run(value, func(t *testing.T) {
			d, dotSSH := newDialer(t)
			startAgent(t, key)
			if value[0] == '$' {
				t.Setenv("VAULT", os.Getenv("SSH_AUTH_SOCK"))
				t.Setenv("SSH_AUTH_SOCK", "")
			}
			write(t, dotSSH+"/config", "IdentityAgent "+value)
			if err := dialError(t, d, startServer(t, authorize(signer.PublicKey())).login(clusterfile.SSH{})); (err == nil) != works {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestConnectTimeoutLengthensAnAttempt(t *testing.T) {
	d, dotSSH := newDialer(t)
	d.limits.handshake = time.Nanosecond
	target := startServer(t).target()
	for _, value := range []string{"600", "10M"} {
		write(t, dotSSH+"/config", "ConnectTimeout "+value)
		dial(t, d, target)
	}
	write(t, dotSSH+"/config", "ConnectTimeout soon")
	wantError(t, d.Check(target), "ConnectTimeout")
}

func TestAPathThatCannotBeExpandedCostsOnlyItsOwnCredential(t *testing.T) {
	for _, line := range []string{"IdentityAgent ${NOT_SET}/agent", "IdentityFile ~/.ssh/%C", "CertificateFile ~/.ssh/%C.pub"} {
		d, dotSSH := newDialer(t)
		write(t, dotSSH+"/config", line)
		if err := dialError(t, d, startServer(t).target()); err != nil {
			t.Errorf("with %s, a login by password gave %v", line, err)
		}
	}
	d, dotSSH := newDialer(t)
	write(t, dotSSH+"/config", "IdentityFile ~/.ssh/%C")
	wantError(t, d.Check(Target{Address: "web"}), "%C")
}
