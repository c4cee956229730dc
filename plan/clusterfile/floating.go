package clusterfile

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// maxBalancerRanges bounds a list that goes into every host's plan.
const maxBalancerRanges = 64

// floatingAddresses reads controlPlaneVIP and loadBalancer.
func (r *reader) floatingAddresses(f *File, spec mapping, n network, hosts *hostList) {
	vip, list := spec.get("controlPlaneVIP"), r.fields(spec.get("loadBalancer"), "addresses").get("addresses")
	taken := takenRanges(f, n, hosts)
	f.ControlPlaneVIP = r.controlPlaneVIP(vip)
	if ip := f.ControlPlaneVIP; ip.IsValid() {
		r.checkUnused(vip, single(ip), taken)
		taken = append(taken, takenRange{single(ip), "controlPlaneVIP"})
	}
	for _, item := range r.list(list) {
		if addresses, ok := r.addressRange(item, n); ok && r.checkUnused(item, addresses, taken) {
			f.LoadBalancer.Addresses = append(f.LoadBalancer.Addresses, addresses)
			taken = append(taken, takenRange{addresses, fmt.Sprintf("the item %s", addresses)})
		}
		if len(f.LoadBalancer.Addresses) > maxBalancerRanges {
			r.fail(list, fmt.Sprintf("has more than %d items", maxBalancerRanges), "join neighbouring addresses into ranges")
			break
		}
	}
	const noARP = "cannot work with provider ALI_CLOUD, whose network ignores ARP"
	if f.Provider == AliCloud && vip.given() {
		r.fail(vip, noARP, "remove it, and name a balancer of the cloud's in controlPlaneEndpoint")
	}
	if f.Provider == AliCloud && f.LoadBalancer.On() {
		r.fail(list, noARP, "remove it, and put a balancer of the cloud's in front of a NodePort")
	}
}

func (r *reader) controlPlaneVIP(v value) netip.Addr {
	text := r.text(trimmed(v))
	ip, err := netip.ParseAddr(text)
	if text == "" {
		return netip.Addr{}
	}
	const remedy = "give one unused IPv4 address of the masters' network, with no port or mask"
	switch {
	case err != nil:
		r.fail(v, "is not an IP address", remedy)
	case !ip.Is4():
		r.fail(v, "an IPv6 address for the API is not supported by this release", remedy)
	case !ip.IsGlobalUnicast():
		r.fail(v, fmt.Sprintf("other machines cannot reach %s", ip), remedy)
	default:
		return ip
	}
	return netip.Addr{}
}

func (r *reader) addressRange(v value, n network) (plan.AddressRange, bool) {
	const remedy = "write unused addresses of the hosts' network, as in 192.0.2.200, 192.0.2.200-192.0.2.220 or 192.0.2.208/28"
	text := r.required(trimmed(v), remedy)
	if text == "" {
		return plan.AddressRange{}, false
	}
	addresses, err := plan.ParseAddressRange(text)
	unusable := func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() || ip.Is4In6() }
	switch {
	case err != nil:
		r.fail(v, err.Error(), remedy)
	case unusable(addresses.First) || unusable(addresses.Last):
		r.fail(v, "holds addresses that other machines cannot reach", remedy)
	case addresses.First.Is6() && !n.DualStack():
		r.fail(v, "is IPv6, which no Service can have without dual stack", "remove it, or create the cluster with an IPv6 podCIDR too")
	default:
		return addresses, true
	}
	return plan.AddressRange{}, false
}

// takenRange is a range that has another use.
type takenRange struct {
	plan.AddressRange
	what string
}

func single(ip netip.Addr) plan.AddressRange { return plan.AddressRange{First: ip, Last: ip} }

// takenRanges knows only the hosts that are listed by address. The planner checks the others, once they are resolved.
func takenRanges(f *File, n network, hosts *hostList) []takenRange {
	taken := []takenRange{{single(f.DNS.NodeLocal), "dns.nodeLocal"}}
	for _, c := range []cidr{n.pod, n.svc, n.podV6, n.svcV6} {
		taken = append(taken, takenRange{plan.RangeOf(c.Prefix), c.describe()})
	}
	for _, m := range hosts.members {
		listed, _ := netip.ParseAddr(m.Address)
		taken = append(taken, takenRange{single(listed), "the host " + m.Address}, takenRange{single(m.InternalAddress), "the host " + m.Address})
	}
	return taken
}

func (r *reader) checkUnused(at value, addresses plan.AddressRange, taken []takenRange) bool {
	i := slices.IndexFunc(taken, func(t takenRange) bool { return addresses.Overlaps(t.AddressRange) })
	if i >= 0 {
		r.fail(at, fmt.Sprintf("%s overlaps %s", addresses, taken[i].what), "choose addresses of the hosts' network that nothing else uses")
	}
	return i < 0
}
