package plan

import (
	"net/netip"
	"slices"
	"strings"
)

// ProxyNone is the Network.ProxyMode of a cluster with no kube-proxy.
const ProxyNone = "none"

// MinIPv6MTU is the least MTU of a link that carries IPv6.
const MinIPv6MTU = 1280

// VXLANOverhead is what the pod network's encapsulation adds to each packet, in bytes.
const VXLANOverhead = 50

// Ranges is an IPv4 range and, with dual stack, an IPv6 range after it.
type Ranges []netip.Prefix

// RangesOf leaves out the prefixes that are not set.
func RangesOf(prefixes ...netip.Prefix) Ranges {
	return slices.DeleteFunc(slices.Clone(prefixes), func(p netip.Prefix) bool { return !p.IsValid() })
}

// String joins them with a comma, as Kubernetes' flags and a Clusterfile do.
func (r Ranges) String() string {
	texts := make([]string, len(r))
	for i, prefix := range r {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}

// Contains reports whether one of them has the address.
func (r Ranges) Contains(ip netip.Addr) bool {
	return slices.ContainsFunc(r, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// DualStack reports whether pods and Services have IPv6 addresses too.
func (n Network) DualStack() bool { return n.PodCIDRv6.IsValid() }

// PodRanges is podCIDR, with both families.
func (n Network) PodRanges() Ranges { return RangesOf(n.PodCIDR, n.PodCIDRv6) }

// SvcRanges is svcCIDR, with both families.
func (n Network) SvcRanges() Ranges { return RangesOf(n.SvcCIDR, n.SvcCIDRv6) }

// RunsKubeProxy is false where the operator's pod network serves Services itself.
func (n Network) RunsKubeProxy() bool { return n.ProxyMode != ProxyNone }

// AsWritten encodes as a Clusterfile's spec.network, which has both families in one field.
func (n Network) AsWritten() any {
	written := struct {
		PodCIDR string `json:"podCIDR"`
		SvcCIDR string `json:"svcCIDR"`
		// A policy that is off is spelt out, since a Clusterfile that leaves it out has it on.
		Policy bool `json:"policy"`
		Network
	}{n.PodRanges().String(), n.SvcRanges().String(), n.Policy, n}
	written.PodCIDRv6, written.SvcCIDRv6 = netip.Prefix{}, netip.Prefix{}
	return written
}

// PodRanges is podCIDR, with both families.
func (in PodNetworkInput) PodRanges() Ranges { return RangesOf(in.PodCIDR, in.PodCIDRv6) }
