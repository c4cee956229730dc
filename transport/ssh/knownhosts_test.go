//go:build unix

package ssh

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func TestNewHostsAreRecordedOnce(t *testing.T) {
	d, dotSSH := newDialer(t)
	file := write(t, dotSSH+"/known_hosts", "junk with no final newline")
	servers := []*server{startServer(t), startServer(t), startServer(t)}
	var dials sync.WaitGroup
	for i := range 12 {
		dials.Go(func() {
			if err := dialError(t, d, servers[i%3].target()); err != nil {
				t.Error(err)
			}
		})
	}
	dials.Wait()
	text := string(must(os.ReadFile(file)))
	for _, s := range servers {
		if strings.Count(text, "\n"+s.name()+" "+authorized(s.hostKey.PublicKey())) != 1 || strings.Count(text, "\n") != 4 {
			t.Errorf("%s is not recorded once in:\n%s", s.name(), text)
		}
	}
}

func TestKnownHosts(t *testing.T) {
	_, stranger := newKey()
	_, ca := newKey()
	ecdsaKey := must(ssh.NewSignerFromKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	rsaKey := must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 2048))))
	changed := []string{"has changed", "known_hosts:2", "ssh-keygen -R 'NAME' -f "}
	for name, c := range map[string]struct {
		line, principal string
		want            []string
	}{
		"known":                 {line: "other,NAME OWN a comment of several words\r"},
		"hashed":                {line: "HASHED OWN"},
		"only ECDSA known":      {line: "NAME " + authorized(ecdsaKey.PublicKey())},
		"only RSA known":        {line: "NAME " + authorized(rsaKey.PublicKey())},
		"old key beside new":    {line: "NAME STRANGER\nNAME OWN"},
		"certified":             {line: "@cert-authority 127.0.0.* AUTHORITY\nNAME STRANGER", principal: "127.0.0.1"},
		"known, also certified": {line: "NAME OWN", principal: "127.0.0.1"},
		"certified for another": {line: "@cert-authority * AUTHORITY", principal: "elsewhere", want: []string{"not valid", "known_hosts:2"}},
		"authority excluded":    {line: "NAME STRANGER\n@cert-authority *,!*127.0.0.1* AUTHORITY", principal: "127.0.0.1", want: changed},
		"changed":               {line: "NAME STRANGER", want: changed},
		"changed, hashed":       {line: "HASHED STRANGER", want: changed},
		"revoked":               {line: "@revoked * OWN\nNAME OWN", want: []string{"revoked", "known_hosts:2"}},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := newDialer(t)
			s := startServer(t, func(s *server) {
				s.config.AddHostKey(ecdsaKey)
				s.config.AddHostKey(rsaKey)
				if c.principal != "" {
					cert := certify(s.hostKey.PublicKey(), ca, ssh.HostCert, c.principal, ssh.CertTimeInfinity)
					s.config.AddHostKey(must(ssh.NewCertSigner(cert, s.hostKey)))
				}
			})
			field := func(key ssh.Signer) string { return strings.TrimSpace(authorized(key.PublicKey())) }
			fill := strings.NewReplacer("NAME", s.name(), "HASHED", knownhosts.HashHostname(s.name()),
				" OWN", " "+field(s.hostKey), "STRANGER", field(stranger), "AUTHORITY", field(ca))
			text := fill.Replace("NAME ssh-ed25519 unparsable\n" + c.line + "\n")
			target := s.target()
			target.KnownHosts = write(t, t.TempDir()+"/known_hosts", text)

			err := dialError(t, d, target)
			if c.want == nil && err != nil {
				t.Error(err)
			}
			for _, want := range c.want {
				wantError(t, err, fill.Replace(want))
			}
			if c.want != nil && s.passwords.Load() != 0 {
				t.Error("the password was sent")
			}
			if after := string(must(os.ReadFile(target.KnownHosts))); after != text {
				t.Errorf("the file became:\n%s", after)
			}
		})
	}
}
