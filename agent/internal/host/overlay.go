package host

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The links of the pod network.
const (
	OverlayLink = "flannel.1"
	PodBridge   = "cni0"
)

// OverlayFilter is the nftables table that keeps other machines out of the pod network.
const OverlayFilter = "sealer"

// OverlayPeer is another Node, as flannel has told the kernel of it.
type OverlayPeer struct {
	IP   netip.Addr
	Pods netip.Prefix
}

// PodGatewayV6 is the address that a host has in its IPv6 pod subnet, on the bridge and on the overlay.
func PodGatewayV6(subnet netip.Prefix) netip.Addr { return subnet.Addr().Next() }

// OverlayPeers lists them in the order of their pod subnets. It needs no API.
func OverlayPeers() ([]OverlayPeer, error) { return overlayPeers(netlink.FAMILY_V4) }

// OverlayPeersV6 is OverlayPeers with their IPv6 pod subnets.
func OverlayPeersV6() ([]OverlayPeer, error) { return overlayPeers(netlink.FAMILY_V6) }

func overlayPeers(family int) ([]OverlayPeer, error) {
	link, err := netlink.LinkByName(OverlayLink)
	if err != nil {
		return nil, fmt.Errorf("find the link %s: %w", OverlayLink, err)
	}
	routes, routeErr := netlink.RouteList(link, family)
	neighbours, neighbourErr := netlink.NeighList(link.Attrs().Index, family)
	tunnels, tunnelErr := netlink.NeighList(link.Attrs().Index, unix.AF_BRIDGE)
	if err := errors.Join(routeErr, neighbourErr, tunnelErr); err != nil {
		return nil, fmt.Errorf("list the peers of %s: %w", OverlayLink, err)
	}
	// A route names a gateway, the gateway has a MAC address, and a tunnel leads to that.
	macOf, hostOf := map[string]string{}, map[string]netip.Addr{}
	for _, n := range neighbours {
		macOf[n.IP.String()] = n.HardwareAddr.String()
	}
	for _, t := range tunnels {
		hostOf[t.HardwareAddr.String()], _ = netip.AddrFromSlice(t.IP.To4())
	}
	var peers []OverlayPeer
	for _, route := range routes {
		pods, err := netip.ParsePrefix(route.Dst.String())
		if ip := hostOf[macOf[route.Gw.String()]]; err == nil && route.Gw != nil && ip.IsValid() {
			peers = append(peers, OverlayPeer{IP: ip, Pods: pods})
		}
	}
	slices.SortFunc(peers, func(a, b OverlayPeer) int { return a.Pods.Compare(b.Pods) })
	return peers, nil
}
