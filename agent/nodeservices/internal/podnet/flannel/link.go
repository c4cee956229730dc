package flannel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

func linkHolding(ip netip.Addr) (*net.Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list the network interfaces: %w", err)
	}
	for _, link := range links {
		addresses, err := link.Addrs()
		if err != nil {
			return nil, fmt.Errorf("list the addresses of %s: %w", link.Name, err)
		}
		for _, address := range addresses {
			if held, ok := address.(*net.IPNet); ok && held.IP.Equal(ip.AsSlice()) {
				return &link, nil
			}
		}
	}
	return nil, fmt.Errorf("no network interface holds this host's address %s; restore it, or apply a Clusterfile with the new one", ip)
}

// setOverlayMTU makes a changed MTU take effect: flannel and the bridge plugin reuse their devices as they find them.
func setOverlayMTU(mtu int) error {
	for _, name := range []string{fmt.Sprintf("flannel.%d", vni), "cni0"} {
		link, err := netlink.LinkByName(name)
		if err == nil && link.Attrs().MTU != mtu {
			err = netlink.LinkSetMTU(link, mtu)
		}
		// The bridge comes with the first pod.
		if err != nil && !errors.As(err, new(netlink.LinkNotFoundError)) {
			return fmt.Errorf("set the MTU of %s to %d: %w", name, mtu, err)
		}
	}
	return nil
}
