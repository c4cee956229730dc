package preflight

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// checkAddress picks the address for cluster traffic: the one given, else the one in
// nodeCIDR, else the one that the seed dialled, else the only one, else the default route's.
func (s *inspection) checkAddress() {
	const remedy = "set hostOverrides[].internalAddress or network.nodeCIDR to an address of this host"
	addresses, routed, err := localAddresses()
	if err != nil {
		s.refuse("address", remedy, "the host's addresses cannot be read: %v", err)
		return
	}
	given, nodeCIDR := s.request.InternalAddress, s.request.Network.NodeCIDR
	candidates := lists.Filter(addresses, func(a netip.Addr) bool {
		return (!given.IsValid() || a == given) && (!nodeCIDR.IsValid() || nodeCIDR.Contains(a))
	})
	switch {
	case len(candidates) == 0:
		s.refuse("address", remedy, "none of the host's IPv4 addresses %v is the one asked for", addresses)
	case slices.Contains(candidates, s.request.DialledAddress):
		s.IP = s.request.DialledAddress
	case len(candidates) == 1:
		s.IP = candidates[0]
	case slices.Contains(candidates, routed):
		s.IP = routed
	default:
		s.refuse("address", remedy, "the host has the addresses %v, and nothing says which is for the cluster", candidates)
	}
}

// localAddresses also gives the one from which the default route sends.
func localAddresses() (all []netip.Addr, routed netip.Addr, err error) {
	addresses, addressErr := netlink.AddrList(nil, netlink.FAMILY_V4)
	routes, routeErr := netlink.RouteList(nil, netlink.FAMILY_V4)
	addresses = slices.DeleteFunc(addresses, func(a netlink.Addr) bool { return !a.IP.IsGlobalUnicast() })
	for _, a := range addresses {
		all = append(all, prefixOf(a.IPNet).Addr())
	}
	if i := slices.IndexFunc(routes, func(r netlink.Route) bool { return prefixOf(r.Dst).Bits() <= 0 }); i >= 0 {
		routed = sourceOf(routes[i], addresses)
	}
	return all, routed, errors.Join(addressErr, routeErr)
}

// sourceOf chooses as the kernel does. That passes over a floating address, which is a secondary or a /32.
func sourceOf(route netlink.Route, addresses []netlink.Addr) netip.Addr {
	primary := func(a netlink.Addr) bool {
		return a.LinkIndex == route.LinkIndex && a.Flags&syscall.IFA_F_SECONDARY == 0
	}
	for _, fits := range []func(netlink.Addr) bool{
		func(a netlink.Addr) bool { return a.IP.Equal(route.Src) },
		func(a netlink.Addr) bool { return primary(a) && a.Contains(route.Gw) },
		primary,
	} {
		if i := slices.IndexFunc(addresses, fits); i >= 0 {
			return prefixOf(addresses[i].IPNet).Addr()
		}
	}
	return netip.Addr{}
}

func prefixOf(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.Prefix{}
	}
	addr, _ := netip.AddrFromSlice(network.IP)
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(addr.Unmap(), bits)
}

func (s *inspection) ranges() []namedRange {
	n := s.request.Network
	return []namedRange{{"podCIDR", n.PodCIDR}, {"svcCIDR", n.SvcCIDR}, {"podCIDR", n.PodCIDRv6}, {"svcCIDR", n.SvcCIDRv6}}
}

type namedRange struct {
	name string
	netip.Prefix
}

// checkRoutes reads every routing table: VPNs such as Tailscale keep their routes
// out of the main one, and the local one holds the host's own addresses.
func (s *inspection) checkRoutes() {
	var destinations []netip.Prefix
	for _, family := range []int{netlink.FAMILY_V4, netlink.FAMILY_V6} {
		// checkAddress reports a failure to read routes.
		routes, _ := netlink.RouteListFiltered(family, &netlink.Route{Table: syscall.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
		for _, route := range routes {
			if route.Type != syscall.RTN_BROADCAST {
				destinations = append(destinations, prefixOf(route.Dst))
			}
		}
	}
	s.judgeRoutes(destinations)
}

// judgeRoutes finds networks that the cluster's ranges would hide. A route wider than the range loses only a part.
func (s *inspection) judgeRoutes(destinations []netip.Prefix) {
	slices.SortFunc(destinations, netip.Prefix.Compare)
	destinations = slices.Compact(destinations)
	for _, r := range s.ranges() {
		var inside []netip.Prefix
		remedy := "choose another network." + r.name
		for _, destination := range destinations {
			if destination.Bits() <= 1 || !destination.Overlaps(r.Prefix) {
				continue
			}
			if destination.Bits() < r.Bits() {
				s.warn("routes", remedy, "the host has a route to %s, which overlaps %s %s", destination, r.name, r.Prefix)
			} else {
				inside = append(inside, destination)
			}
		}
		// A VPN has a route for each of its peers.
		if len(inside) == 1 {
			s.refuse("routes", remedy, "the host has a route to %s, which overlaps %s %s", inside[0], r.name, r.Prefix)
		} else if len(inside) > 1 {
			s.refuse("routes", remedy, "the host has routes to %s and %d more inside %s %s", inside[0], len(inside)-1, r.name, r.Prefix)
		}
	}
}

func (s *inspection) checkResolver() {
	resolver, _ := host.Local.PodResolver()
	if len(resolver.Nameservers) == 0 {
		s.warn("resolver", "list a name server that is not on loopback in /etc/resolv.conf", "pods will resolve only the cluster's own names")
	}
	for _, server := range resolver.Nameservers {
		for _, r := range s.ranges() {
			if r.Contains(server) {
				s.refuse("resolver", "choose another network."+r.name, "the name server %s is inside %s %s", server, r.name, r.Prefix)
			}
		}
	}
}

func (s *inspection) checkPorts() {
	const kubeletHealth, proxyMetrics, kubelet, proxyHealth, controllerManager, scheduler, etcdMetrics = 10248, 10249, 10250, 10256, 10257, 10259, 2381
	tcp := []int{plan.APIProxyPort, plan.MirrorPort, kubeletHealth, proxyMetrics, kubelet, proxyHealth}
	if s.request.Role == plan.Master {
		tcp = append(tcp, plan.APIServerPort, plan.EtcdClientPort, plan.EtcdPeerPort, etcdMetrics, controllerManager, scheduler)
	}
	if !s.enrolled {
		tcp = append(tcp, plan.AgentPort, plan.RaftPort, plan.GossipPort)
		s.checkUDPPort(plan.GossipPort)
	}
	for _, port := range tcp {
		if inUse(net.Listen("tcp4", ":"+strconv.Itoa(port))) {
			s.refuse("ports", freeThePort, "TCP port %d is in use", port)
		}
	}
}

// checkIngressPorts is needed since a host port opens no socket: its packet rule would silently take the traffic of whatever listens there.
func (s *inspection) checkIngressPorts() {
	for _, port := range s.request.IngressPorts {
		if inUse(net.Listen("tcp4", ":"+strconv.Itoa(port))) {
			s.refuse(
				"ports",
				"keep the ingress off this host with addons.ingress.nodeSelector, or "+freeThePort,
				"TCP port %d is in use, and the ingress would take it",
				port,
			)
		}
	}
}

const freeThePort = "stop what holds it; `ss -tulpn` tells"

func (s *inspection) checkUDPPort(port int) {
	if inUse(net.ListenPacket("udp4", ":"+strconv.Itoa(port))) {
		s.refuse("ports", freeThePort, "UDP port %d is in use", port)
	}
}

func inUse(socket io.Closer, err error) bool {
	if err == nil {
		_ = socket.Close() // nothing was sent
	}
	return errors.Is(err, syscall.EADDRINUSE)
}
