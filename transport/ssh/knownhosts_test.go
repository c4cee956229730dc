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

func TestWhatSSHConfigSaysOfHostKeys(t *testing.T) {
	const config, system, strict = ".ssh/config", "etc/ssh_config", "StrictHostKeyChecking yes\n"
	type files = map[string]string
	_, stranger := newKey()
	for name, c := range map[string]struct {
		files files
		// refusal is a part of the error, and recorded the start of ~/.ssh/known_hosts if the login made that.
		refusal, recorded string
	}{
		"strict":                  {files: files{config: strict}, refusal: "StrictHostKeyChecking"},
		"strict, with no file":    {files: files{config: strict + "UserKnownHostsFile none"}, refusal: "StrictHostKeyChecking"},
		"ask":                     {files: files{config: "StrictHostKeyChecking=ask"}, refusal: "StrictHostKeyChecking"},
		"misspelt":                {files: files{config: "StrictHostKeyChecking yse"}, refusal: "yse"},
		"strict, and known":       {files: files{config: strict, ".ssh/known_hosts2": "NAME OWN"}},
		"strict for another":      {files: files{config: "Host db\n" + strict}, recorded: "NAME"},
		"strict for the machine":  {files: files{system: "Include d/*", "etc/d/a": "Host unix/* vsock%*\nPort 1\nHost *\n" + strict}, refusal: "Strict"},
		"the user's word first":   {files: files{config: "StrictHostKeyChecking accept-new", system: strict}, recorded: "NAME"},
		"the machine's others":    {files: files{system: "ProxyCommand false"}, recorded: "NAME"},
		"lax, and changed":        {files: files{config: "StrictHostKeyChecking no", ".ssh/known_hosts2": "NAME STRANGER"}, refusal: "has changed"},
		"known to the machine":    {files: files{config: strict, "etc/ssh_known_hosts": "NAME OWN"}},
		"changed for the machine": {files: files{"etc/ssh_known_hosts": "NAME STRANGER"}, refusal: "has changed"},
		"the machine's is closed": {files: files{"etc/ssh_known_hosts/not a file": ""}, recorded: "NAME"},
		"another global file":     {files: files{config: "GlobalKnownHostsFile HOME/all", "all": "NAME STRANGER"}, refusal: "has changed"},
		"revoked":                 {files: files{config: "RevokedHostKeys ~/bad", "bad": "# old\nSTRANGER\nOWN host"}, refusal: "bad:3"},
		"others revoked":          {files: files{config: "RevokedHostKeys ~/bad", "bad": "STRANGER\n"}, recorded: "NAME"},
		"no list of revoked keys": {files: files{config: "RevokedHostKeys ~/bad"}, refusal: "RevokedHostKeys"},
		"a binary list":           {files: files{config: "RevokedHostKeys ~/bad", "bad": "SSHKRL\n\x00\x00"}, refusal: "KRL"},
		"a command":               {files: files{config: "KnownHostsCommand /bin/false"}, refusal: "KnownHostsCommand"},
		"hashed":                  {files: files{config: "HashKnownHosts yes"}, recorded: "|1|"},
		"tokens":                  {files: files{config: "UserKnownHostsFile ${HOME}/%u-%k", "me-127.0.0.1": "NAME STRANGER"}, refusal: "has changed"},
		"an unknown token":        {files: files{config: "UserKnownHostsFile ~/%C"}, refusal: "%C"},
	} {
		t.Run(name, func(t *testing.T) {
			d, dotSSH := newDialer(t)
			s, home := startServer(t), os.Getenv("HOME")
			field := func(key ssh.Signer) string { return strings.TrimSpace(authorized(key.PublicKey())) }
			fill := strings.NewReplacer("NAME", s.name(), "OWN", field(s.hostKey), "STRANGER", field(stranger), "HOME/", home+"/")
			for path, text := range c.files {
				write(t, home+"/"+path, fill.Replace(text))
			}
			if c.refusal == "" {
				// The second login reads what the first has recorded.
				dial(t, d, s.target())
				dial(t, d, s.target())
			} else {
				wantError(t, dialError(t, d, s.target()), c.refusal)
			}
			if c.refusal != "" && s.passwords.Load() != 0 {
				t.Error("the password was sent")
			}
			text, _ := os.ReadFile(dotSSH + "/known_hosts")
			if !strings.HasPrefix(string(text), fill.Replace(c.recorded)) || strings.Count(string(text), "\n") != min(len(c.recorded), 1) {
				t.Errorf("known_hosts holds %q", text)
			}
		})
	}
}
