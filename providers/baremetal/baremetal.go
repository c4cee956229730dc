// Package baremetal provides the hosts that a Clusterfile lists by address.
package baremetal

import (
	"context"
	"net"
	"strconv"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
)

// Provider contacts no host: they exist already, and whether they answer shows
// when the seed dials them.
type Provider struct{}

var _ providers.Provider = (*Provider)(nil)

// New returns the provider.
func New() *Provider { return &Provider{} }

// Find returns the listed hosts, masters first.
func (*Provider) Find(_ context.Context, file *clusterfile.File) ([]providers.Machine, error) {
	machines := make([]providers.Machine, len(file.Hosts))
	for i, host := range file.Hosts {
		machines[i] = providers.Machine{Host: host, Name: host.Address}
		if port := host.SSH.Port; port != 0 && port != 22 {
			machines[i].Name = net.JoinHostPort(host.Address, strconv.Itoa(port))
		}
	}
	return machines, nil
}

// Ensure is Find.
func (p *Provider) Ensure(ctx context.Context, file *clusterfile.File) ([]providers.Machine, error) {
	return p.Find(ctx, file)
}

// Destroy does nothing, since the provider made nothing.
func (*Provider) Destroy(context.Context, *clusterfile.File) error { return nil }

// Prune has nothing to do: no listed host is surplus.
func (*Provider) Prune(context.Context, *clusterfile.File, []string) error { return nil }
