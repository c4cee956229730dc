package nodeservices

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

// DNSAddressLabel marks the addresses that the node services have added.
const DNSAddressLabel = "lo:sealer"

func (s *services) applyDNSAddress(ctx context.Context, c Config) {
	s.dnsSlot.keep(ctx, c.DNSAddress.IsValid(), c.DNSAddress, holding(c.DNSAddress))
}

// holding leaves the address in place when it ends, since pods go on using it.
func holding(ip netip.Addr) service {
	return func(ctx context.Context, started func()) error {
		loopback, err := netlink.LinkByName("lo")
		if err == nil {
			err = netlink.AddrReplace(loopback, &netlink.Addr{
				IPNet: &net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(32, 32)}, Label: DNSAddressLabel, Scope: int(netlink.SCOPE_HOST),
			})
		}
		if err != nil {
			return fmt.Errorf("add the address %s: %w", ip, err)
		}
		started()
		<-ctx.Done()
		return ctx.Err()
	}
}
