package seeding

import (
	"net"
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// mutePort is that of a server on loopback that ends each connection at once.
func mutePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return int(netip.MustParseAddrPort(listener.Addr().String()).Port())
}

func TestASeedAddsItsAddressOnlyWhereItIsShutOut(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	for name, c := range map[string]struct {
		access     providers.Access
		port       int
		readOnly   bool
		admissions int
	}{
		"a new cluster":     {providers.AccessPending, mutePort(t), false, 1},
		"a later seed":      {providers.AccessBySeed, mutePort(t), false, 1},
		"sshd answers":      {providers.AccessBySeed, lockedPort(t), false, 0},
		"it has allowFrom":  {providers.AccessFixed, mutePort(t), false, 0},
		"a plan or a check": {providers.AccessPending, mutePort(t), true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			account := &namesake{access: c.access, master: providers.Machine{
				Host: clusterfile.Host{
					Address: "127.0.0.1",
					Role:    plan.Master,
					SSH:     clusterfile.SSH{Port: c.port, Passwd: clusterfile.Secret{Text: "mine"}},
				},
				Name:       "demo-master-1",
				PublicIP:   netip.MustParseAddr("127.0.0.1"),
				KnownHosts: filepath.Join(t.TempDir(), "known_hosts"),
			}}
			s := sessionOf()
			s.Progress, s.provider, s.cloud, s.dialer, s.readOnly = &noted{}, account, account, ssh.NewDialer(ssh.Options{}), c.readOnly
			defer s.Close()
			for range 2 {
				wantError(t, "find", s.find(t.Context()), "")
			}
			if account.admissions != c.admissions {
				t.Errorf("it asked %d times to be admitted, want %d", account.admissions, c.admissions)
			}
		})
	}
}
