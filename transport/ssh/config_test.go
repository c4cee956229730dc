//go:build unix

package ssh

import (
	"fmt"
	"testing"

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
