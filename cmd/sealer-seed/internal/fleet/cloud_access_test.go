package fleet_test

import (
	"context"
	"net"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/providers"
)

// muteAddress is that of a server on loopback that ends each connection at once.
func muteAddress(t *testing.T) string {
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
	return listener.Addr().String()
}

func TestASeedAddsItsAddressOnlyWhereItIsShutOut(t *testing.T) {
	find, readOnly := (*fleet.Fleet).Find, (*fleet.Fleet).FindReadOnly
	for name, c := range map[string]struct {
		access  providers.Access
		address string
		find    func(*fleet.Fleet, context.Context) (fleet.Hosts, error)
		want    string
	}{
		"a new cluster":     {providers.AccessPending, muteAddress(t), find, "admit"},
		"a later seed":      {providers.AccessBySeed, muteAddress(t), find, "admit"},
		"sshd answers":      {providers.AccessBySeed, fleettest.LockedAddress(t), find, ""},
		"it has allowFrom":  {providers.AccessFixed, muteAddress(t), find, ""},
		"a plan or a check": {providers.AccessPending, muteAddress(t), readOnly, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := fleettest.New(t)
			account := fleettest.InCloud(f, fleettest.PublicMaster(t, c.address))
			account.Firewall = c.access
			for range 2 {
				_, err := c.find(f, t.Context())
				fleettest.WantError(t, "find", err, "")
			}
			if account.Acts() != c.want {
				t.Errorf("it did %q, want %q", account.Acts(), c.want)
			}
		})
	}
}
