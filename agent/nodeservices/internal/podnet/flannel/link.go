package flannel

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/internal/sleep"
)

// setOverlayMTU makes a changed MTU take effect: flannel and the bridge plugin reuse their devices as they find them.
func setOverlayMTU(mtu int) error {
	for _, name := range []string{overlayLink, host.PodBridge} {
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

// ownRangeMetric lets the operator's own routes win.
const ownRangeMetric = 4096

// awaitLostRoutes returns when the overlay's routes are gone, as after a restart of the host's network.
// Flannel writes each route once, so it has to start again. Whatever takes its routes takes ours too.
func awaitLostRoutes(ctx context.Context, c podnet.Config, list func() ([]netlink.Route, error)) error {
	for sleep.For(ctx, recheckInterval) {
		routes, err := list()
		if errors.As(err, new(netlink.LinkNotFoundError)) || (err == nil && !slices.ContainsFunc(routes, func(r netlink.Route) bool {
			return r.Priority == ownRangeMetric && r.Dst.String() == c.PodCIDR.Masked().String()
		})) {
			return fmt.Errorf("%s has lost its routes", overlayLink)
		}
	}
	return ctx.Err()
}

func overlayRoutes() ([]netlink.Route, error) {
	link, err := netlink.LinkByName(overlayLink)
	if err != nil {
		return nil, err
	}
	return netlink.RouteList(link, netlink.FAMILY_V4)
}

// routeOwnRanges ends, on the overlay, what no rule or narrower route takes, so that it never leaves by the default route.
// A host with no default route needs these to reach a Service at all.
func routeOwnRanges(c podnet.Config) error {
	link, err := netlink.LinkByName(overlayLink)
	for _, own := range []netip.Prefix{c.PodCIDR, c.SvcCIDR} {
		if err == nil && own.IsValid() {
			err = netlink.RouteReplace(&netlink.Route{
				LinkIndex: link.Attrs().Index, Scope: netlink.SCOPE_LINK, Src: c.IP.AsSlice(), Priority: ownRangeMetric,
				Dst: ipNet(own),
			})
		}
	}
	if err != nil {
		return fmt.Errorf("route the cluster's ranges to %s: %w", overlayLink, err)
	}
	return nil
}
