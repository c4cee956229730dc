package host

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// LinkHolding finds the network interface that has an address. It gives nil if none has.
func LinkHolding(ip netip.Addr) (*net.Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list the network interfaces: %w", err)
	}
	for _, link := range links {
		addresses, _ := link.Addrs() // a link that has just gone has none
		if slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") }) {
			return &link, nil
		}
	}
	return nil, nil
}
