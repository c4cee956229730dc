package seeding

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"testing"

	gossh "golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// namesake is a cloud account with someone else's cluster of the Clusterfile's name.
type namesake struct {
	providers.Cloud
	master    providers.Machine
	destroyed bool
	access    providers.Access
	// admissions counts the calls of Admit, whose login is never tried.
	admissions int
}

func (n *namesake) Find(context.Context, *clusterfile.File) ([]providers.Machine, error) {
	return []providers.Machine{n.master}, nil
}

func (n *namesake) Access(context.Context) (providers.Access, error) { return n.access, nil }

func (n *namesake) Admit(context.Context, func() (netip.Addr, error)) error {
	n.admissions++
	return nil
}

func (*namesake) Describe(context.Context) (string, error) { return "made 9 day(s) ago", nil }

func (n *namesake) Destroy(context.Context, *clusterfile.File) error {
	n.destroyed = true
	return nil
}

// lockedPort is that of an SSH server on loopback that refuses every login.
func lockedPort(t *testing.T) int {
	key, err := gossh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listenErr != nil {
		t.Fatal(err, listenErr)
	}
	t.Cleanup(func() { listener.Close() })
	config := &gossh.ServerConfig{
		PasswordCallback: func(gossh.ConnMetadata, []byte) (*gossh.Permissions, error) { return nil, errors.New("refused") },
	}
	config.AddHostKey(key)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _, _, _ = gossh.NewServerConn(conn, config) // it fails, and closes conn
		}
	}()
	return int(netip.MustParseAddrPort(listener.Addr().String()).Port())
}

func TestACloudClusterThatRefusesTheLoginIsDeletedOnlyByForce(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	account := &namesake{master: providers.Machine{
		Host: clusterfile.Host{
			Address: "127.0.0.1",
			Role:    plan.Master,
			SSH:     clusterfile.SSH{Port: lockedPort(t), Passwd: clusterfile.Secret{Text: "mine"}},
		},
		Name:       "demo-master-1",
		PublicIP:   netip.MustParseAddr("127.0.0.1"),
		KnownHosts: filepath.Join(t.TempDir(), "known_hosts"),
	}}
	s := sessionOf()
	s.File.Provider, s.Progress, s.provider, s.cloud, s.dialer = clusterfile.AliCloud, &noted{}, account, account, ssh.NewDialer(ssh.Options{})
	defer s.Close()
	yes := func(string) error { return nil }
	wantError(t, "unforced", s.Delete(t.Context(), false, yes), "--force")
	if account.destroyed {
		t.Fatal("it was destroyed")
	}
	wantError(t, "the question", s.Delete(t.Context(), true, errors.New), "made 9 day(s) ago")
	wantError(t, "forced", s.Delete(t.Context(), true, yes), "")
	if !account.destroyed {
		t.Error("it was not destroyed")
	}
}
