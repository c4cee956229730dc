package fleettest

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/ssh/sshtest"
)

// Account is a cloud that has some machines, and notes what is asked of it.
type Account struct {
	providers.Cloud
	Machines []providers.Machine
	Firewall providers.Access

	mu   sync.Mutex
	acts []string
}

// InCloud makes an account the fleet's provider.
func InCloud(f *fleet.Fleet, machines ...providers.Machine) *Account {
	a := &Account{Machines: machines}
	f.File.Provider, f.Provider, f.Cloud = clusterfile.AliCloud, a, a
	return a
}

// PublicMaster is a machine with a public address on loopback.
func PublicMaster(t *testing.T, address string) providers.Machine {
	m := Machine(t, "demo-master-1", plan.Master, address)
	m.PublicIP = netip.MustParseAddr(m.Address)
	return m
}

// LockedAddress is that of an SSH server that refuses the login of a Machine.
func LockedAddress(t *testing.T) string { return sshtest.New(t, "someone else's", nil).Address }

// Note adds an act, so that a test can set others' beside the account's.
func (a *Account) Note(act string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.acts = append(a.acts, act)
}

// Acts lists them in their order.
func (a *Account) Acts() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(a.acts, ", ")
}

// Find gives Machines.
func (a *Account) Find(context.Context, *clusterfile.File) ([]providers.Machine, error) {
	return a.Machines, nil
}

// Access gives Firewall.
func (a *Account) Access(context.Context) (providers.Access, error) { return a.Firewall, nil }

// Describe gives the cluster's age.
func (*Account) Describe(context.Context) (string, error) { return "made 9 day(s) ago", nil }

// Admit never tries the login.
func (a *Account) Admit(context.Context, func() (netip.Addr, error)) error {
	a.Note("admit")
	return nil
}

// Prune leaves Machines as it is.
func (a *Account) Prune(_ context.Context, _ *clusterfile.File, names []string) error {
	a.Note("delete " + strings.Join(names, " "))
	return nil
}

// Destroy leaves Machines as it is.
func (a *Account) Destroy(context.Context, *clusterfile.File) error {
	a.Note("destroy")
	return nil
}
