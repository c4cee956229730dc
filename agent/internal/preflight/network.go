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
)

// checkAddress picks the address for cluster traffic: the one given, else the one in
// nodeCIDR, else the one that the seed dialled, else the only one, else the default route's.
func (s *survey) checkAddress() {
	const remedy = "set hostOverrides[].internalAddress or network.nodeCIDR to an address of this host"
	addresses, routed, err := localAddresses()
	if err != nil {
		s.refuse("address", remedy, "the host's addresses cannot be read: %v", err)
		return
	}
	given, nodeCIDR := s.request.InternalAddress, s.request.Network.NodeCIDR
	candidates := slices.DeleteFunc(slices.Clone(addresses), func(a netip.Addr) bool {
		return given.IsValid() && a != given || nodeCIDR.IsValid() && !nodeCIDR.Contains(a)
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

// localAddresses also gives the first address of the link that holds the default route.
func localAddresses() (all []netip.Addr, routed netip.Addr, err error) {
	addresses, addressErr := netlink.AddrList(nil, netlink.FAMILY_V4)
	routes, routeErr := netlink.RouteList(nil, netlink.FAMILY_V4)
	defaultLink := -1
	if i := slices.IndexFunc(routes, func(r netlink.Route) bool { return prefixOf(r.Dst).Bits() <= 0 }); i >= 0 {
		defaultLink = routes[i].LinkIndex
	}
	for _, a := range addresses {
		if addr := prefixOf(a.IPNet).Addr(); addr.IsGlobalUnicast() {
			if all = append(all, addr); a.LinkIndex == defaultLink && !routed.IsValid() {
				routed = addr
			}
		}
	}
	return all, routed, errors.Join(addressErr, routeErr)
}

func prefixOf(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.Prefix{}
	}
	addr, _ := netip.AddrFromSlice(network.IP)
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(addr.Unmap(), bits)
}

func (s *survey) ranges() [2]namedRange {
	return [2]namedRange{{"podCIDR", s.request.Network.PodCIDR}, {"svcCIDR", s.request.Network.SvcCIDR}}
}

type namedRange struct {
	name string
	netip.Prefix
}

// checkRoutes reads every routing table: VPNs such as Tailscale keep their routes
// out of the main one, and the local one holds the host's own addresses.
func (s *survey) checkRoutes() {
	// checkAddress reports a failure to read routes.
	routes, _ := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Table: syscall.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	var destinations []netip.Prefix
	for _, route := range routes {
		if route.Type != syscall.RTN_BROADCAST {
			destinations = append(destinations, prefixOf(route.Dst))
		}
	}
	s.judgeRoutes(destinations)
}

// judgeRoutes finds networks that the cluster's ranges would hide. A route wider than the range loses only a part.
func (s *survey) judgeRoutes(destinations []netip.Prefix) {
	slices.SortFunc(destinations, netip.Prefix.Compare)
	destinations = slices.Compact(destinations)
	for _, r := range s.ranges() {
		var inside []netip.Prefix
		remedy := "choose another network." + r.name
		for _, destination := range destinations {
			switch {
			case destination.Bits() <= 1 || !destination.Overlaps(r.Prefix):
			case destination.Bits() < r.Bits():
				s.warn("routes", remedy, "the host has a route to %s, which overlaps %s %s", destination, r.name, r.Prefix)
			default:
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

func (s *survey) checkResolver() {
	resolver, _ := host.PodResolver()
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

func (s *survey) checkPorts() {
	const kubeletHealth, proxyMetrics, kubelet, proxyHealth, controllerManager, scheduler, etcdMetrics = 10248, 10249, 10250, 10256, 10257, 10259, 2381
	tcp := []int{plan.APIProxyPort, plan.MirrorPort, kubeletHealth, proxyMetrics, kubelet, proxyHealth}
	var udp []int
	if s.request.Role == plan.Master {
		tcp = append(tcp, plan.APIServerPort, plan.EtcdClientPort, plan.EtcdPeerPort, etcdMetrics, controllerManager, scheduler)
	}
	if s.request.Network.Plugin == plan.PluginFlannel {
		udp = append(udp, plan.VXLANPort)
	}
	if !s.enrolled {
		tcp, udp = append(tcp, plan.AgentPort, plan.RaftPort, plan.GossipPort), append(udp, plan.GossipPort)
	}
	for _, port := range tcp {
		listener, err := net.Listen("tcp4", ":"+strconv.Itoa(port))
		s.notePort("TCP", port, listener, err)
	}
	for _, port := range udp {
		conn, err := net.ListenPacket("udp4", ":"+strconv.Itoa(port))
		s.notePort("UDP", port, conn, err)
	}
}

func (s *survey) notePort(protocol string, port int, socket io.Closer, err error) {
	if err == nil {
		_ = socket.Close() // nothing was sent
	} else if errors.Is(err, syscall.EADDRINUSE) {
		s.refuse("ports", "stop what holds it; `ss -tulpn` tells", "%s port %d is in use", protocol, port)
	}
}
