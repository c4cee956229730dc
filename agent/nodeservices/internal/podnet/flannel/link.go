package flannel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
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
	for _, name := range []string{overlayLink, "cni0"} {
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

// routeOwnRanges ends, on the overlay, what no rule or narrower route takes, so that it never leaves by the default route.
// A host with no default route needs these to reach a Service at all.
func routeOwnRanges(c podnet.Config) error {
	// The operator's own routes win.
	const metric = 4096
	link, err := netlink.LinkByName(overlayLink)
	for _, own := range []netip.Prefix{c.PodCIDR, c.SvcCIDR} {
		if err == nil && own.IsValid() {
			err = netlink.RouteReplace(&netlink.Route{
				LinkIndex: link.Attrs().Index, Scope: netlink.SCOPE_LINK, Src: c.IP.AsSlice(), Priority: metric,
				Dst: &net.IPNet{IP: own.Masked().Addr().AsSlice(), Mask: net.CIDRMask(own.Bits(), 32)},
			})
		}
	}
	if err != nil {
		return fmt.Errorf("route the cluster's ranges to %s: %w", overlayLink, err)
	}
	return nil
}
