//go:build e2e

package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"
	sshagent "golang.org/x/crypto/ssh/agent"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// sshLab is two hosts with real sshd and sudo. The second also serves as a bastion.
type sshLab struct{ host, bastion *lab.Host }

func TestSSH(t *testing.T) {
	hosts := labHosts(t, "ssh", 2)
	l := sshLab{hosts[0], hosts[1]}
	feed(t, l.bastion, "", "echo 'AllowTcpForwarding yes' >/etc/ssh/sshd_config.d/05-bastion.conf; systemctl restart ssh")
	// The account "free" has no password, and sudo asks it for none.
	feed(t, l.host, "", "useradd -m -s /bin/bash free; echo 'free ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/free; mkdir /home/free/.ssh")

	for _, c := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"password", l.password}, {"wrong password", l.wrongPassword},
		{"key", l.key}, {"key with passphrase", l.lockedKey}, {"agent", l.agent}, {"certificate", l.certificate},
		{"bastion", l.viaBastion}, {"config", l.config},
		{"sudo password", l.sudoPassword}, {"unneeded sudo password", l.unneededSudoPassword},
		{"pipe", l.pipe}, {"arguments", l.arguments}, {"failing command", l.failingCommand},
		{"known_hosts", l.knownHosts}, {"power cut", l.powerCut},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("HOME", t.TempDir())
			t.Setenv("SSH_AUTH_SOCK", "")
			c.run(t)
		})
	}
}

func (l sshLab) password(t *testing.T) {
	host := wantRoot(t, l.target(passwordLogin()), lab.User)
	if host.RemoteIP() != l.host.IP {
		t.Errorf("RemoteIP = %s, want %s", host.RemoteIP(), l.host.IP)
	}
	pipe, err := host.Pipe(t.Context(), "cat")
	check(t, err)
	defer pipe.Close()
	seen := feed(t, l.host, "", "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>/dev/null || true; journalctl --no-pager")
	if !strings.Contains(seen, "sudo") || strings.Contains(seen, passwordPart) {
		t.Errorf("the process list and journal should show sudo and no password:\n%s", seen)
	}
}

func (l sshLab) wrongPassword(t *testing.T) {
	wantLoginRefused(
		t,
		l.target(clusterfile.SSH{User: lab.User, Passwd: clusterfile.Secret{Text: wrongSecret}}),
		l.host.IP.String(),
		"password",
	)
}

func (l sshLab) key(t *testing.T) {
	wantRoot(t, l.target(clusterfile.SSH{User: "free", PK: l.authorizedKey(t, "free", "")}), "free")
}

func (l sshLab) lockedKey(t *testing.T) {
	login := clusterfile.SSH{User: "free", PK: l.authorizedKey(t, "free", "open sesame")}
	wantLoginRefused(t, l.target(login), "pkPasswd")
	login.PKPasswd.Text = wrongSecret
	wantLoginRefused(t, l.target(login), "pkPasswd")
	login.PKPasswd.Text = "open sesame"
	wantRoot(t, l.target(login), "free")
}

func (l sshLab) agent(t *testing.T) {
	text, err := os.ReadFile(l.authorizedKey(t, "free", ""))
	check(t, err)
	key, err := gossh.ParseRawPrivateKey(text)
	check(t, err)
	keyring := sshagent.NewKeyring()
	check(t, keyring.Add(sshagent.AddedKey{PrivateKey: key}))
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "agent"))
	check(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = sshagent.ServeAgent(keyring, conn) }()
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	wantRoot(t, l.target(clusterfile.SSH{User: "free", Agent: new(true)}), "free")
	wantLoginRefused(t, l.target(clusterfile.SSH{User: "free", Agent: new(false)}), "nothing to log in with")
}

func (l sshLab) certificate(t *testing.T) {
	caPath, caPublic := newKey(t, "")
	feed(t, l.host, string(gossh.MarshalAuthorizedKey(caPublic)),
		"cat >/etc/ssh/user_ca.pub; echo 'TrustedUserCAKeys /etc/ssh/user_ca.pub' >/etc/ssh/sshd_config.d/20-ca.conf; systemctl restart ssh")
	text, err := os.ReadFile(caPath)
	check(t, err)
	ca, err := gossh.ParsePrivateKey(text)
	check(t, err)
	key, public := newKey(t, "")
	cert := &gossh.Certificate{Key: public, CertType: gossh.UserCert, ValidPrincipals: []string{"free"}, ValidBefore: gossh.CertTimeInfinity}
	check(t, cert.SignCert(rand.Reader, ca))

	login := clusterfile.SSH{User: "free", PK: key}
	wantLoginRefused(t, l.target(login), key)
	login.Cert = filepath.Join(t.TempDir(), "signed")
	check(t, os.WriteFile(login.Cert, gossh.MarshalAuthorizedKey(cert), 0o600))
	wantRoot(t, l.target(login), "free")
}

func (l sshLab) viaBastion(t *testing.T) {
	login := passwordLogin()
	login.Bastion = &clusterfile.Bastion{Address: l.bastion.IP.String(), SSH: passwordLogin()}
	l.wantBastionAsClient(t, wantRoot(t, l.target(login), lab.User))

	// The other way round fails, since only the bastion forwards.
	login.Bastion.Address = l.host.IP.String()
	_, err := dial(t, ssh.Target{Address: l.bastion.IP.String(), SSH: login})
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "forward") {
		t.Errorf("a bastion that does not forward gave %v", err)
	}
}

func (l sshLab) config(t *testing.T) {
	jumpKey := sshLab{host: l.bastion}.authorizedKey(t, lab.User, "")
	dir := filepath.Join(os.Getenv("HOME"), ".ssh")
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil, `
Host db
  HostName %s
  User free
  IdentityFile %s
  ProxyJump gate
Host gate
  HostName %s
  User %s
  IdentityFile %s
`, l.host.IP, l.authorizedKey(t, "free", ""), l.bastion.IP, lab.User, jumpKey), 0o600))
	l.wantBastionAsClient(t, wantRoot(t, ssh.Target{Address: "db"}, "free"))
}

func (l sshLab) sudoPassword(t *testing.T) {
	login := clusterfile.SSH{User: lab.User, PK: l.authorizedKey(t, lab.User, "")}
	wantLoginRefused(t, l.target(login), "sudo", "sudoPasswd")
	login.SudoPasswd.Text = wrongSecret
	wantLoginRefused(t, l.target(login), "sudo", "sudoPasswd")
	login.SudoPasswd.Text = lab.Password
	wantRoot(t, l.target(login), lab.User)
}

// A password that sudo does not ask for must not reach the command, which wantRoot checks.
func (l sshLab) unneededSudoPassword(t *testing.T) {
	wantRoot(
		t,
		l.target(clusterfile.SSH{User: "free", PK: l.authorizedKey(t, "free", ""), SudoPasswd: clusterfile.Secret{Text: "unneeded"}}),
		"free",
	)
}

func (l sshLab) pipe(t *testing.T) {
	host := wantRoot(t, l.target(passwordLogin()), lab.User)
	sent := make([]byte, 8<<20)
	_, _ = mathrand.NewChaCha8([32]byte{1}).Read(sent)
	copy(sent, "\r\n~.\x00\x03\x04\n")

	pipe, err := host.Pipe(t.Context(), "head", "-c", fmt.Sprint(len(sent)))
	check(t, err)
	defer pipe.Close()
	go func() { _, _ = pipe.Write(sent) }() // a failure shows as a short echo
	if echoed, err := io.ReadAll(pipe); err != nil || !bytes.Equal(echoed, sent) {
		t.Errorf("Pipe echoed %d of %d bytes, or changed them: %v", len(echoed), len(sent), err)
	}
	if echoed, err := host.Run(t.Context(), bytes.NewReader(sent), "cat"); err != nil || !bytes.Equal(echoed, sent) {
		t.Errorf("Run echoed %d of %d bytes, or changed them: %v", len(echoed), len(sent), err)
	}
}

func (l sshLab) arguments(t *testing.T) {
	host := wantRoot(t, l.target(passwordLogin()), lab.User)
	args := []string{
		"",
		" two  words ",
		"it's",
		`"`,
		`\`,
		"$HOME",
		"$(echo x)",
		"`echo x`",
		"; echo x",
		"a\nb",
		"*",
		"~",
		"-n",
		"!!",
		"#",
		"%s",
		"A=b",
		"节点",
	}
	out, err := host.Run(t.Context(), nil, append([]string{"printf", `%s\0`}, args...)...)
	if want := strings.Join(args, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("the host got %q, want %q: %v", out, want, err)
	}
}

func (l sshLab) failingCommand(t *testing.T) {
	host := wantRoot(t, l.target(passwordLogin()), lab.User)
	out, err := host.Run(t.Context(), nil, "sh", "-c", "echo result; echo reason >&2; exit 3")
	failed, ok := errors.AsType[*ssh.CommandError](err)
	if !ok || failed.ExitCode != 3 || strings.TrimSpace(failed.Output) != "reason" || string(out) != "result\n" {
		t.Errorf("got %q and %#v", out, err)
	}
}

func (l sshLab) knownHosts(t *testing.T) {
	target, path := l.target(passwordLogin()), filepath.Join(os.Getenv("HOME"), ".ssh", "known_hosts")
	want := l.host.IP.String() + " " + strings.TrimSpace(feed(t, l.host, "", "cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub")) + "\n"
	wantRecorded := func() {
		t.Helper()
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("known_hosts holds %q, want %q: %v", got, want, err)
		}
	}
	for range 2 {
		wantRoot(t, target, lab.User)
		wantRecorded()
	}
	feed(t, l.host, "", "rm /etc/ssh/ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key; systemctl restart ssh")
	wantLoginRefused(t, target, "host key has changed", "ssh-keygen -R", path)
	wantRecorded()
}

func (l sshLab) powerCut(t *testing.T) {
	target := l.target(passwordLogin())
	host := wantRoot(t, target, lab.User)
	check(t, l.host.PowerOff(t.Context()))
	check(t, l.host.PowerOn(t.Context()))
	if _, err := host.Run(t.Context(), nil, "true"); !errors.Is(err, ssh.ErrUnreachable) {
		t.Errorf("the old connection gave %v, want ErrUnreachable", err)
	}
	wantRoot(t, target, lab.User)
}

const (
	wrongSecret = "not-the-secret"
	// passwordPart is the part of lab.Password that quoting leaves as it is.
	passwordPart = "ss $HOME"
)

func passwordLogin() clusterfile.SSH {
	return clusterfile.SSH{User: lab.User, Passwd: clusterfile.Secret{Text: lab.Password}}
}

func (l sshLab) target(login clusterfile.SSH) ssh.Target {
	return ssh.Target{Address: l.host.IP.String(), SSH: login}
}

// authorizedKey returns the path of a new key that user may log in with.
func (l sshLab) authorizedKey(t *testing.T, user, passphrase string) string {
	t.Helper()
	path, public := newKey(t, passphrase)
	feed(t, l.host, string(gossh.MarshalAuthorizedKey(public)), fmt.Sprintf("mkdir -p ~%[1]s/.ssh; cat >~%[1]s/.ssh/authorized_keys", user))
	return path
}

func (l sshLab) wantBastionAsClient(t *testing.T, host *ssh.Host) {
	t.Helper()
	out, err := host.Run(t.Context(), nil, "ss", "-Htn", "state", "established", "sport", "=", ":22")
	if err != nil || !strings.Contains(string(out), l.bastion.IP.String()+":") {
		t.Errorf("no connection comes from the bastion: %s %v", out, err)
	}
}

func dial(t *testing.T, target ssh.Target) (*ssh.Host, error) {
	dialer := ssh.NewDialer("")
	t.Cleanup(func() { dialer.Close() })
	return dialer.Dial(t.Context(), target)
}

// wantRoot checks that user gets in, becomes root, and that a command gets its input and nothing more.
func wantRoot(t *testing.T, target ssh.Target, user string) *ssh.Host {
	t.Helper()
	host, err := dial(t, target)
	check(t, err)
	out, err := host.Run(t.Context(), strings.NewReader("input"), "sh", "-c", `echo "$(id -u) $SUDO_USER"; cat`)
	if want := "0 " + user + "\ninput"; err != nil || string(out) != want {
		t.Fatalf("got %q, want %q: %v", out, want, err)
	}
	return host
}

func wantLoginRefused(t *testing.T, target ssh.Target, words ...string) {
	t.Helper()
	_, err := dial(t, target)
	if err == nil || errors.Is(err, ssh.ErrUnreachable) {
		t.Fatalf("want a refusal, got %v", err)
	}
	t.Log(err)
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error does not say %q", word)
		}
	}
	if strings.Contains(err.Error(), wrongSecret) || strings.Contains(err.Error(), lab.Password) {
		t.Error("the error shows a secret")
	}
}

// newKey writes a private key, encrypted if passphrase is not empty.
func newKey(t *testing.T, passphrase string) (path string, public gossh.PublicKey) {
	t.Helper()
	pub, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	block, err := gossh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = gossh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	check(t, err)
	path = filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	public, err = gossh.NewPublicKey(pub)
	check(t, err)
	return path, public
}
