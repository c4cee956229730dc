package clusterfile

import (
	"fmt"
	"net/netip"
	"regexp"

	"github.com/sealer-seed/sealer/plan"
)

const (
	defaultPodCIDR = "100.64.0.0/10"
	defaultSvcCIDR = "10.96.0.0/22"
	// hostPodBits is the mask of each host's share of podCIDR.
	hostPodBits = 24
	// kubeadm allows 16 bits between podCIDR and a host's share, and 20 bits of services.
	widestPodBits    = hostPodBits - 16
	widestSvcBits    = 12
	narrowestSvcBits = 28
	minMTU, maxMTU   = 576, 9216
)

var ipv6Like = regexp.MustCompile(`:.*:`)

// network is spec.network with the places of its ranges, for later checks.
type network struct {
	plan.Network
	pod, svc, node cidr
	pluginChosen   bool
}

// cidr is a range; the prefix is invalid when it is absent or was refused.
type cidr struct {
	netip.Prefix
	name string
	at   value
}

func (c cidr) describe() string {
	if !c.at.given() {
		return fmt.Sprintf("the default %s %s", c.name, c.Prefix)
	}
	return fmt.Sprintf("%s %s", c.name, c.Prefix)
}

func (r *reader) network(v value) network {
	m := r.fields(v, "podCIDR", "svcCIDR", "nodeCIDR", "plugin", "mtu", "proxyMode", "policy")
	n := network{
		pod:  r.cidr(m, "podCIDR", netip.MustParsePrefix(defaultPodCIDR)),
		svc:  r.cidr(m, "svcCIDR", netip.MustParsePrefix(defaultSvcCIDR)),
		node: r.cidr(m, "nodeCIDR", netip.Prefix{}),
	}
	n.PodCIDR, n.SvcCIDR, n.NodeCIDR = n.pod.Prefix, n.svc.Prefix, n.node.Prefix
	n.Plugin = r.oneOf(m.get("plugin"), plan.PluginFlannel, plan.PluginNone)
	n.pluginChosen = m.get("plugin").given()
	r.networkPolicy(&n, m.get("policy"))
	n.ProxyMode = r.oneOf(m.get("proxyMode"), "iptables", "nftables", "ipvs")
	if n.ProxyMode == "nftables" {
		r.needs(m.get("proxyMode"), 31)
	}
	n.MTU, _ = r.integer(m.get("mtu"), minMTU, maxMTU)
	if n.MTU != 0 && n.Plugin == plan.PluginNone {
		r.fail(m.get("mtu"), "applies only to plugin: flannel", "remove it, and set the MTU in your own network plugin")
	}

	if n.pod.IsValid() && n.pod.Bits() < widestPodBits {
		r.fail(
			n.pod.at,
			fmt.Sprintf("%s is larger than Kubernetes allows", n.PodCIDR),
			fmt.Sprintf("use a mask from /%d to /%d", widestPodBits, hostPodBits),
		)
	}
	sizes := fmt.Sprintf("use a mask from /%d to /%d", widestSvcBits, narrowestSvcBits)
	switch {
	case n.svc.IsValid() && n.svc.Bits() < widestSvcBits:
		r.fail(n.svc.at, fmt.Sprintf("%s is larger than Kubernetes allows", n.SvcCIDR), sizes)
	case n.svc.Bits() > narrowestSvcBits:
		r.fail(n.svc.at, fmt.Sprintf("%s is too small for the cluster's own services", n.SvcCIDR), sizes)
	}
	for _, pair := range [][2]cidr{{n.svc, n.pod}, {n.node, n.pod}, {n.node, n.svc}} {
		a, b := pair[0], pair[1]
		if !a.at.given() {
			a, b = b, a
		}
		if a.Overlaps(b.Prefix) {
			r.fail(a.at, fmt.Sprintf("%s overlaps %s", a.Prefix, b.describe()), "give pods, services and hosts separate ranges")
		}
	}
	return n
}

func (r *reader) cidr(m mapping, name string, fallback netip.Prefix) cidr {
	c := cidr{name: name, at: m.get(name)}
	if fallback.IsValid() {
		r.usage.at(c.at).fallback = fallback.String()
	}
	if !c.at.given() {
		c.Prefix = fallback
		return c
	}
	text := r.text(trimmed(c.at))
	prefix, err := netip.ParsePrefix(text)
	if text == "" {
		return c
	}
	switch {
	case ipv6Like.MatchString(text):
		r.fail(c.at, "IPv6 and dual-stack ranges are not supported by this release", "give one IPv4 range")
	case err != nil:
		r.fail(c.at, "is not a CIDR range", "write an address and a mask, as in 10.244.0.0/16")
	case prefix != prefix.Masked():
		r.fail(c.at, fmt.Sprintf("%s has host bits set", prefix), fmt.Sprintf("did you mean %s?", prefix.Masked()))
	default:
		c.Prefix = prefix
	}
	return c
}

// podBitsFor gives the mask of the smallest range with a share for each host.
func podBitsFor(hosts int) int {
	bits := hostPodBits
	for 1<<(hostPodBits-bits) < hosts {
		bits--
	}
	return bits
}

func (r *reader) checkPodCapacity(n network, hosts int) {
	if needed := podBitsFor(hosts); n.pod.IsValid() && n.pod.Bits() > needed {
		r.fail(n.pod.at, fmt.Sprintf("%s is too small to give a /%d to each host, of which there are %d", n.PodCIDR, hostPodBits, hosts),
			fmt.Sprintf("use a /%d or a larger range", needed))
	}
}

// checkOutside refuses a host's address inside the pod or service range.
func (r *reader) checkOutside(n network, at value, ip netip.Addr) bool {
	for _, c := range []cidr{n.pod, n.svc} {
		if c.Contains(ip) {
			r.fail(at, fmt.Sprintf("%s is inside %s", ip, c.describe()), "set spec.network."+c.name+" to a range that no host uses")
			return false
		}
	}
	return true
}

func (r *reader) internalAddress(v value) netip.Addr {
	text := r.text(trimmed(v))
	ip, err := netip.ParseAddr(text)
	if text == "" {
		return netip.Addr{}
	}
	switch {
	case err != nil:
		r.fail(v, "is not an IP address", "give the IPv4 address at which the other hosts reach this one, with no port or mask")
	case !ip.Is4():
		r.fail(v, "IPv6 between hosts is not supported by this release", "give an IPv4 address")
	case !ip.IsGlobalUnicast():
		r.fail(v, fmt.Sprintf("other hosts cannot reach %s", ip), "give the address of one of the host's network interfaces")
	default:
		return ip
	}
	return netip.Addr{}
}
