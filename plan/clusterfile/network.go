package clusterfile

import (
	"fmt"
	"net/netip"
	"regexp"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
)

const (
	defaultPodCIDR = "100.64.0.0/10"
	defaultSvcCIDR = "10.96.0.0/22"
	// hostPodBits is the mask of each host's share of podCIDR.
	hostPodBits = 24
	// kubeadm allows 16 bits between podCIDR and a host's share, and 20 bits of services.
	widestPodBits    = hostPodBits - kubeadm.MostShareBits
	widestSvcBits    = 12
	narrowestSvcBits = 28
	minMTU, maxMTU   = 576, 9216
)

var ipv6Like = regexp.MustCompile(`:.*:`)

// network is spec.network with the places of its ranges, for later checks.
type network struct {
	plan.Network
	pod, svc, node cidr
	podV6, svcV6   cidr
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
	var n network
	n.pod, n.podV6 = r.ranges(m, "podCIDR", defaultPodCIDR)
	n.svc, n.svcV6 = r.ranges(m, "svcCIDR", defaultSvcCIDR)
	n.node = r.nodeCIDR(m.get("nodeCIDR"))
	n.PodCIDR, n.SvcCIDR, n.NodeCIDR = n.pod.Prefix, n.svc.Prefix, n.node.Prefix
	r.completeDualStack(&n)
	n.Plugin = r.oneOf(m.get("plugin"), plan.PluginFlannel, plan.PluginNone)
	n.pluginChosen = m.get("plugin").given()
	r.networkPolicy(&n, m.get("policy"))
	n.ProxyMode = r.oneOf(m.get("proxyMode"), "iptables", "nftables", "ipvs", plan.ProxyNone)
	if n.ProxyMode == "nftables" {
		r.needs(m.get("proxyMode"), 31)
	}
	if !n.RunsKubeProxy() && n.Plugin != plan.PluginNone {
		r.fail(m.get("proxyMode"), "leaves nothing to serve Services, as flannel does not", "add plugin: none, and a pod network that does")
	}
	n.MTU, _ = r.integer(m.get("mtu"), minMTU, maxMTU)
	if n.MTU != 0 && n.Plugin == plan.PluginNone {
		r.fail(m.get("mtu"), "applies only to plugin: flannel", "remove it, and set the MTU in your own network plugin")
	} else if n.MTU != 0 && n.MTU < plan.MinIPv6MTU && n.DualStack() {
		r.fail(m.get("mtu"), "is too small for IPv6", fmt.Sprintf("write %d or more", plan.MinIPv6MTU))
	}

	r.checkPodSize(n.pod, widestPodBits, hostPodBits)
	r.checkServiceSize(n.svc, widestSvcBits, narrowestSvcBits)
	r.checkApart(n.svc, n.pod)
	r.checkApart(n.node, n.pod)
	r.checkApart(n.node, n.svc)
	return n
}

// checkPodSize leaves a range that is too small to checkPodCapacity.
func (r *reader) checkPodSize(c cidr, widest, narrowest int) {
	if c.IsValid() && c.Bits() < widest {
		r.fail(c.at, fmt.Sprintf("%s is larger than Kubernetes allows", c.Prefix), fmt.Sprintf("use a mask from /%d to /%d", widest, narrowest))
	}
}

func (r *reader) checkServiceSize(c cidr, widest, narrowest int) {
	sizes := fmt.Sprintf("use a mask from /%d to /%d", widest, narrowest)
	switch {
	case c.IsValid() && c.Bits() < widest:
		r.fail(c.at, fmt.Sprintf("%s is larger than Kubernetes allows", c.Prefix), sizes)
	case c.Bits() > narrowest:
		r.fail(c.at, fmt.Sprintf("%s is too small for the cluster's own services", c.Prefix), sizes)
	}
}

func (r *reader) checkApart(a, b cidr) {
	if !a.at.given() {
		a, b = b, a
	}
	if a.Overlaps(b.Prefix) {
		r.fail(a.at, fmt.Sprintf("%s overlaps %s", a.Prefix, b.describe()), "give pods, services and hosts separate ranges")
	}
}

// checkComponents refuses the settings in spec.kubernetes that the network rules out.
func (r *reader) checkComponents(n network, v value) {
	components := r.mapping(v)
	if at := r.mapping(components.get("kubeProxy")).get("extraArgs"); !n.RunsKubeProxy() && !at.empty() {
		r.fail(at, noKubeProxy, "remove it")
	}
	r.checkShareFlags(n, r.mapping(components.get("controllerManager")))
}

const noKubeProxy = "has no effect with network.proxyMode: none"

func (r *reader) nodeCIDR(at value) cidr {
	c, text := cidr{name: "nodeCIDR", at: at}, r.text(trimmed(at))
	if ipv6Like.MatchString(text) {
		r.fail(at, "IPv6 between hosts is not supported by this release", "give one IPv4 range")
	} else if text != "" {
		c.Prefix = r.prefix(at, text)
	}
	return c
}

// prefix gives one that is not valid for a text that it refuses.
func (r *reader) prefix(at value, text string) netip.Prefix {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		r.fail(at, "is not a CIDR range", "write an address and a mask, as in 10.244.0.0/16")
	case prefix != prefix.Masked():
		r.fail(at, fmt.Sprintf("%s has host bits set", prefix), fmt.Sprintf("did you mean %s?", prefix.Masked()))
	default:
		return prefix
	}
	return netip.Prefix{}
}

// podBitsFor gives the mask of the smallest range that has a share with this mask for each host.
func podBitsFor(hosts, share int) int {
	bits := share
	for 1<<(share-bits) < hosts {
		bits--
	}
	return bits
}

func (r *reader) checkPodCapacity(n network, hosts int) {
	check := func(c cidr, share int) {
		if needed := podBitsFor(hosts, share); c.IsValid() && c.Bits() > needed {
			r.fail(c.at, fmt.Sprintf("%s is too small to give a /%d to each host, of which there are %d", c.Prefix, share, hosts),
				fmt.Sprintf("use a /%d or a larger range", needed))
		}
	}
	check(n.pod, hostPodBits)
	check(n.podV6, kubeadm.HostBitsV6(n.PodCIDRv6))
}

// checkOutside refuses a host's address inside the pod or service range.
func (r *reader) checkOutside(n network, at value, ip netip.Addr) bool {
	for _, c := range []cidr{n.pod, n.svc, n.podV6, n.svcV6} {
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
