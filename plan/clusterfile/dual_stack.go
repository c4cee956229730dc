package clusterfile

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	// These serve where only the other field has an IPv6 range.
	defaultPodCIDRv6 = "fd00:10:244::/56"
	defaultSvcCIDRv6 = "fd00:10:96::/112"

	widestPodBitsV6 = kubeadm.DefaultHostBitsV6 - kubeadm.MostShareBits
	// moreBitsV6 turns an IPv4 mask into the IPv6 mask with as many addresses.
	moreBitsV6 = 128 - 32

	// dualStackSince is the first minor that has it on by default.
	dualStackSince = 21
)

// ranges reads podCIDR or svcCIDR: an IPv4 range, and perhaps an IPv6 range after a comma.
func (r *reader) ranges(m mapping, name, fallback string) (v4, v6 cidr) {
	v4 = cidr{name: name, at: m.get(name)}
	v6 = v4
	r.usage.at(v4.at).fallback = fallback
	if !v4.at.given() {
		v4.Prefix = netip.MustParsePrefix(fallback)
		return v4, v6
	}
	text := r.text(trimmed(v4.at))
	if text == "" {
		return v4, v6
	}
	var found plan.Ranges
	for _, item := range commaList(text) {
		prefix := r.prefix(v4.at, item)
		if !prefix.IsValid() {
			return v4, v6
		}
		found = append(found, prefix)
	}
	switch strings.Join(lists.Map(found, familyOf), ",") {
	case "IPv4":
		v4.Prefix = found[0]
	case "IPv4,IPv6":
		v4.Prefix, v6.Prefix = found[0], found[1]
	case "IPv6,IPv4":
		r.fail(v4.at, "has IPv6 first, and IPv4 is the primary family here", fmt.Sprintf("write %s,%s", found[1], found[0]))
	case "IPv6":
		r.fail(v4.at, "has only IPv6, and the cluster's own traffic is IPv4", fmt.Sprintf("for dual stack, write %s,%s", fallback, found[0]))
	default:
		r.fail(v4.at, "is not one range of each family", "write one IPv4 range, and for dual stack a comma and one IPv6 range")
	}
	return v4, v6
}

func familyOf(p netip.Prefix) string {
	if p.Addr().Is4() {
		return "IPv4"
	}
	return "IPv6"
}

// completeDualStack checks the IPv6 ranges, and gives one to the field that lacks its own.
func (r *reader) completeDualStack(n *network) {
	if !n.podV6.IsValid() && !n.svcV6.IsValid() {
		return
	}
	given := n.podV6
	if !given.IsValid() {
		given = n.svcV6
	}
	r.needs(given.at, dualStackSince)
	complete := func(v4 cidr, v6 *cidr, fallback string) {
		if v6.IsValid() || !v4.IsValid() {
			return
		}
		v6.Prefix = netip.MustParsePrefix(fallback)
		if v6.at.given() {
			r.warn(v6.at, fmt.Sprintf("has no IPv6 range while %s has one, so it gets %s", given.name, fallback), "write both families")
		}
	}
	complete(n.pod, &n.podV6, defaultPodCIDRv6)
	complete(n.svc, &n.svcV6, defaultSvcCIDRv6)
	for _, c := range []cidr{n.podV6, n.svcV6} {
		if c.IsValid() && (!c.Addr().IsGlobalUnicast() || c.Addr().Is4In6()) {
			r.fail(c.at, fmt.Sprintf("%s cannot be routed", c.Prefix), "use a private range within fd00::/8")
		}
	}
	r.checkPodSize(n.podV6, widestPodBitsV6, kubeadm.NarrowestHostBitsV6)
	r.checkServiceSize(n.svcV6, widestSvcBits+moreBitsV6, narrowestSvcBits+moreBitsV6)
	r.checkApart(n.svcV6, n.podV6)
	n.PodCIDRv6, n.SvcCIDRv6 = n.podV6.Prefix, n.svcV6.Prefix
}

// checkShareFlags refuses the flags that would stop the controller manager of a dual-stack cluster, or cut its IPv6 range otherwise.
func (r *reader) checkShareFlags(n network, controllerManager mapping) {
	if !n.DualStack() {
		return
	}
	flags := r.mapping(controllerManager.get("extraArgs"))
	if at := flags.get("node-cidr-mask-size"); at.given() {
		r.fail(at, "is not allowed with dual stack", "write node-cidr-mask-size-ipv4")
	}
	if at := flags.get("node-cidr-mask-size-ipv6"); at.given() {
		r.fail(at, fmt.Sprintf("follows from podCIDR, which gives each host a /%d", kubeadm.HostBitsV6(n.PodCIDRv6)), "remove it")
	}
}
