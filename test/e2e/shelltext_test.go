//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/test/lab"
)

// A shell that reads either text, bare or inside either kind of quotes, makes the file "canary" where it stands.
const (
	shellText = "x$(>canary)`>canary`';>canary;'\";>canary;\" %n"
	shellUser = "x$(>canary)';>canary;'"
)

// loginWithShellText gives a host a user, and returns the ssh field for it, with shell syntax in every text.
// The host knows the key and wants the password too, and sudo asks for another, so each text is used.
func (s *site) loginWithShellText(t *testing.T, h *lab.Host) string {
	t.Helper()
	made, authorized := newKey(t, shellText)
	keyPath := filepath.Join(s.dir, shellText)
	check(t, os.Rename(made, keyPath))
	sh(t, h, `useradd --badname --create-home --home-dir /home/odd --shell /bin/bash --groups sudo "$1"
printf '%s:%s\nroot:sudo%s\n' "$1" "$2" "$2" | chpasswd
mkdir /home/odd/.ssh && echo "$3" >/home/odd/.ssh/authorized_keys
echo 'Defaults rootpw' >/etc/sudoers.d/rootpw
echo 'AuthenticationMethods publickey,password' >/etc/ssh/sshd_config.d/20-both.conf && systemctl restart ssh.service`,
		shellUser, shellText, string(ssh.MarshalAuthorizedKey(authorized)))
	return fmt.Sprintf(
		"ssh: {user: %q, passwd: %q, sudoPasswd: %q, pk: %q, pkPasswd: %q}",
		shellUser,
		shellText,
		"sudo"+shellText,
		keyPath,
		shellText,
	)
}

func (s *site) refusesShellText(t *testing.T) {
	override := "hostOverrides: [{address: " + s.masters[0].IP.String() + ", "
	for _, c := range []struct{ field, line string }{
		{"dataRoot", "dataRoot: PATH"},
		{"certSANS", "certSANS: [TEXT]"},
		{"controlPlaneEndpoint", "controlPlaneEndpoint: TEXT"},
		{"ipList", "nodes: {ipList: [TEXT]}"},
		{"bastion.address", "ssh: {bastion: {address: TEXT}}"},
		{"nodeName", override + "nodeName: TEXT}]"},
		{"labels", override + "labels: {TEXT: a}}]"},
		{"labels", override + "labels: {a: TEXT}}]"},
		{"taints", override + "taints: [TAINT]}]"},
	} {
		s.declare(
			t,
			strings.NewReplacer("TEXT", strconv.Quote(shellUser), "PATH", strconv.Quote("/data/"+shellUser), "TAINT", strconv.Quote("a="+shellUser+":NoSchedule")).
				Replace(c.line),
		)
		s.expect(t, 2, apply, c.field)
	}
}

func (s *site) wantNoCanary(t *testing.T, h *lab.Host) {
	const search = "find / /var /run /tmp -xdev -ignore_readdir_race -name canary"
	wantOutput(t, h, search, "")
	if found := local(t, "find", s.dir, "-name", "canary"); found != "" {
		t.Fatalf("a shell on the laptop made %s", found)
	}
	// A careless command would have left one.
	for _, quote := range []string{"", "'", `"`} {
		for _, text := range []string{shellText, shellUser} {
			sh(t, h, `cd /home/odd && sh -c "$1" >/dev/null 2>&1 || true; rm canary`, "echo "+quote+text+quote)
		}
	}
}
