package container

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/container/engine"
)

func names(members []member) (list []string) {
	for _, m := range members {
		list = append(list, m.Name)
	}
	return list
}

func TestMembersSortByRoleAndNumberAndGapsAreFilled(t *testing.T) {
	members, err := identify("c", []engine.Host{{Name: "c-node-10"}, {Name: "c-node-2"}, {Name: "c-master-2"}})
	if err != nil {
		t.Fatal(err)
	}
	if got := names(members); !slices.Equal(got, []string{"c-master-2", "c-node-2", "c-node-10"}) {
		t.Errorf("order = %q", got)
	}
	file := &clusterfile.File{Name: "c", Masters: clusterfile.Pool{Count: 3}, Nodes: clusterfile.Pool{Count: 2}}
	if got := names(missing(file, members)); !slices.Equal(got, []string{"c-master-1", "c-master-3", "c-node-1"}) {
		t.Errorf("missing = %q", got)
	}
	if _, err := identify("c", []engine.Host{{Name: "renamed"}}); err == nil {
		t.Error("a renamed container was accepted")
	}
}

func TestOwnKeyIsMadeOnceAndPrivate(t *testing.T) {
	p := &Provider{home: t.TempDir()}
	first, err := p.login(&clusterfile.File{Name: "c"})
	if err != nil {
		t.Fatal(err)
	}
	second, err := p.login(&clusterfile.File{Name: "c"})
	if err != nil || first.publicKey == "" || second.publicKey != first.publicKey {
		t.Errorf("keys %q and %q, error %v", first.publicKey, second.publicKey, err)
	}
	if info, err := os.Stat(first.ssh.PK); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("key file: %v, %v", info, err)
	}
}

func TestResolveReadsWhatTheFileNames(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("EMPTY", "")
	public, private, _ := ed25519.GenerateKey(nil)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("phrase"))
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range map[string][]byte{"key": pem.EncodeToMemory(block), "password": []byte(" s3cret \n")} {
		if err := os.WriteFile(filepath.Join(home, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	key, _ := ssh.NewPublicKey(public)
	type secret = clusterfile.Secret
	for name, c := range map[string]struct {
		ssh                    clusterfile.SSH
		password, key, wantErr string
	}{
		"password file":           {ssh: clusterfile.SSH{Passwd: secret{FromFile: "~/password"}}, password: " s3cret "},
		"locked key":              {ssh: clusterfile.SSH{PK: "key"}, key: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))},
		"absent key and password": {ssh: clusterfile.SSH{PK: "~/absent", Passwd: secret{Text: "s3cret"}}, password: "s3cret"},
		"absent key alone":        {ssh: clusterfile.SSH{PK: "~/absent"}, wantErr: "ssh.pk ~/absent"},
		"empty variable":          {ssh: clusterfile.SSH{Passwd: secret{FromEnv: "EMPTY"}}, wantErr: "EMPTY"},
		"two lines":               {ssh: clusterfile.SSH{Passwd: secret{Text: "s3cret\nroot:x"}}, wantErr: "line break"},
	} {
		p := &Provider{BaseDir: home, progress: func(string) {}}
		l, err := p.login(&clusterfile.File{SSH: c.ssh})
		if err != nil {
			t.Fatal(err)
		}
		switch err := p.resolve(&l); {
		case err != nil && (c.wantErr == "" || !strings.Contains(err.Error(), c.wantErr) || strings.Contains(err.Error(), "s3cret")):
			t.Errorf("%s: %v", name, err)
		case err == nil && (c.wantErr != "" || l.password != c.password || l.publicKey != c.key || (l.ssh.PK == "") != (c.key == "")):
			t.Errorf("%s: got password %q and key %q", name, l.password, l.publicKey)
		}
	}
}

// With agent: false, ssh-agent would not sign for a key that is locked.
func TestLoginLeavesTheAgentToTheFile(t *testing.T) {
	for _, agent := range []*bool{nil, new(false), new(true)} {
		l, err := new(Provider).login(&clusterfile.File{SSH: clusterfile.SSH{PK: "locked", Agent: agent}})
		if err != nil || l.ssh.Agent != agent {
			t.Errorf("agent %v became %v: %v", agent, l.ssh.Agent, err)
		}
	}
}
