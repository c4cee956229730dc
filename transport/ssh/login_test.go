//go:build unix

package ssh

import (
	"crypto/ed25519"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

type secret = clusterfile.Secret

func startAgent(t *testing.T, keys ...ed25519.PrivateKey) {
	ring := agent.NewKeyring()
	for _, key := range keys {
		if err := ring.Add(agent.AddedKey{PrivateKey: key}); err != nil {
			t.Fatal(err)
		}
	}
	// The path of t.TempDir can be too long for a socket.
	dir := must(os.MkdirTemp("", "agent"))
	listener := must(net.Listen("unix", filepath.Join(dir, "s")))
	t.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(ring, conn)
		}
	}()
}

func TestWaysToLogIn(t *testing.T) {
	key, signer := newKey()
	for name, arrange := range map[string]func(t *testing.T, dotSSH, project string) clusterfile.SSH{
		"password from the environment": func(t *testing.T, _, _ string) clusterfile.SSH {
			t.Setenv("PW", testPassword)
			return clusterfile.SSH{Passwd: secret{FromEnv: "PW"}}
		},
		"password from a file with CRLF": func(t *testing.T, _, project string) clusterfile.SSH {
			write(t, project+"/pw", testPassword+"\r\n")
			return clusterfile.SSH{Passwd: secret{FromFile: "pw"}}
		},
		"key, with a passphrase that it does not need": func(t *testing.T, _, project string) clusterfile.SSH {
			writeKey(t, project+"/key", key, "")
			return clusterfile.SSH{PK: "key", PKPasswd: secret{Text: "unused"}}
		},
		"key with a passphrase": func(t *testing.T, dotSSH, _ string) clusterfile.SSH {
			writeKey(t, dotSSH+"/key", key, "000123")
			return clusterfile.SSH{PK: "~/.ssh/key", PKPasswd: secret{Text: "000123"}}
		},
		"locked key that the agent holds": func(t *testing.T, dotSSH, _ string) clusterfile.SSH {
			startAgent(t, key)
			return clusterfile.SSH{PK: writeKey(t, dotSSH+"/key", key, "locked")}
		},
		"default key beside a broken one": func(t *testing.T, dotSSH, _ string) clusterfile.SSH {
			write(t, dotSSH+"/id_ed25519", "junk")
			writeKey(t, dotSSH+"/id_rsa", key, "")
			return clusterfile.SSH{}
		},
		"agent": func(t *testing.T, _, _ string) clusterfile.SSH {
			startAgent(t, key)
			return clusterfile.SSH{}
		},
		"wrong key, then password": func(t *testing.T, dotSSH, _ string) clusterfile.SSH {
			other, _ := newKey()
			return clusterfile.SSH{PK: writeKey(t, dotSSH+"/key", other, ""), Passwd: secret{Text: testPassword}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, dotSSH := newDialer(t)
			s := startServer(t, authorize(signer.PublicKey()))
			if h := dial(t, d, s.login(arrange(t, dotSSH, string(d.files)))); h.RemoteIP().String() != "127.0.0.1" {
				t.Errorf("RemoteIP is %s", h.RemoteIP())
			}
		})
	}
}

func TestKeyboardInteractive(t *testing.T) {
	d, _ := newDialer(t)
	s := startServer(t, func(s *server) {
		s.config.PasswordCallback = nil
		s.config.KeyboardInteractiveCallback = func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			_, _ = ask("", "welcome", nil, nil)
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			return allowIf(err == nil && answers[0] == testPassword)
		}
	})
	dial(t, d, s.target())
	wantError(t, dialError(t, d, s.login(clusterfile.SSH{Passwd: secret{Text: "pa55-wrong"}})), "refused")
}

func TestACertificateIsNamedOrFoundBesideItsKey(t *testing.T) {
	d, dotSSH := newDialer(t)
	key, signer := newKey()
	_, ca := newKey()
	cert := certify(signer.PublicKey(), ca, ssh.UserCert, "root", ssh.CertTimeInfinity)
	s := startServer(t, authorize(cert))
	pk := writeKey(t, dotSSH+"/key", key, "")
	wantError(t, dialError(t, d, s.login(clusterfile.SSH{PK: pk})), "tried key "+pk)
	dial(t, d, s.login(clusterfile.SSH{PK: pk, Cert: write(t, dotSSH+"/named", authorized(cert))}))
	write(t, pk+"-cert.pub", authorized(cert))
	dial(t, d, s.login(clusterfile.SSH{PK: pk}))
}

func TestMoreAgentKeysThanMaxAuthTries(t *testing.T) {
	for _, maxTries := range []int{2, 6} {
		d, _ := newDialer(t)
		var keys []ed25519.PrivateKey
		for range 12 {
			key, _ := newKey()
			keys = append(keys, key)
		}
		startAgent(t, keys...)
		s := startServer(t, authorize(must(ssh.NewPublicKey(keys[11].Public()))), func(s *server) { s.config.MaxAuthTries = maxTries })
		dial(t, d, s.login(clusterfile.SSH{}))
	}
}

func TestWrongPasswordIsSentOnce(t *testing.T) {
	d, _ := newDialer(t)
	s := startServer(t)
	target := s.login(clusterfile.SSH{User: "ops", Passwd: secret{Text: "pa55-wrong"}})
	target.Label = "master-1"
	wantError(t, dialError(t, d, target), "master-1: ", "as ops", "tried the password", "check user")
	if s.passwords.Load() != 1 || s.connections.Load() != 1 {
		t.Errorf("%d passwords over %d connections", s.passwords.Load(), s.connections.Load())
	}
}

func TestCheckReportsBadInput(t *testing.T) {
	d, dotSSH := newDialer(t)
	key, signer := newKey()
	_, other := newKey()
	pk, locked := writeKey(t, dotSSH+"/key", key, ""), writeKey(t, dotSSH+"/locked", key, "right")
	cert := func(name string, key ssh.PublicKey, before uint64) string {
		return write(t, dotSSH+"/"+name, authorized(certify(key, other, ssh.UserCert, "root", before)))
	}
	for want, login := range map[string]clusterfile.SSH{
		"nothing to log in with":         {},
		"UNSET_FOR_TEST is empty":        {Passwd: secret{FromEnv: "UNSET_FOR_TEST"}},
		"project/absent":                 {PK: pk, SudoPasswd: secret{FromFile: "absent"}},
		"line break":                     {Passwd: secret{FromFile: write(t, dotSSH+"/two", "pa55\nmore\n")}},
		"correct the path":               {PK: "absent"},
		"needs a passphrase":             {PK: locked},
		"not the passphrase":             {PK: locked, PKPasswd: secret{Text: "pa55"}},
		"is a public key":                {PK: write(t, pk+".pub", authorized(signer.PublicKey()))},
		"not a private key":              {PK: write(t, dotSSH+"/junk", "pa55")},
		"not a user certificate":         {PK: pk, Cert: pk + ".pub"},
		"expired":                        {PK: pk, Cert: cert("old", signer.PublicKey(), 1)},
		"certifies none":                 {PK: pk, Cert: cert("foreign", other.PublicKey(), ssh.CertTimeInfinity)},
		"SSH_AUTH_SOCK is not set":       {Agent: new(true)},
		"bastion jump.invalid: nothing ": {PK: pk, Bastion: &clusterfile.Bastion{Address: "jump.invalid"}},
	} {
		wantError(t, d.Check(Target{Address: "host.invalid", SSH: login}), "host.invalid: ", want)
	}
}

func TestAgentFalseIgnoresTheAgent(t *testing.T) {
	d, _ := newDialer(t)
	key, _ := newKey()
	startAgent(t, key)
	wantError(t, d.Check(Target{Address: "host.invalid", SSH: clusterfile.SSH{Agent: new(false)}}), "nothing to log in with")
}
