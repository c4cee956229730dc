package kubeadm

import (
	"net/netip"
	"strconv"
	"strings"
)

// The masks of a host's share of an IPv6 pod range: Kubernetes' default, and that with as many addresses as an IPv4 share has.
const (
	DefaultHostBitsV6   = 64
	NarrowestHostBitsV6 = 120
)

// MostShareBits is how much longer Kubernetes lets the mask of a host's share be than that of the pod range.
const MostShareBits = 16

// HostBitsV6 gives the mask of each host's share of an IPv6 pod range.
// A range that holds fewer than 256 shares of the default size is cut into as many as it can give.
func HostBitsV6(pods netip.Prefix) int {
	if pods.Bits() <= DefaultHostBitsV6-8 {
		return DefaultHostBitsV6
	}
	return min(pods.Bits()+MostShareBits, NarrowestHostBitsV6)
}

// shareFlags are the controller manager's. kubeadm refuses any configuration whose pod range does not fit them.
func (c Cluster) shareFlags() map[string]string {
	_, second, _ := strings.Cut(c.PodCIDR, ",")
	pods, err := netip.ParsePrefix(second)
	if err != nil || HostBitsV6(pods) == DefaultHostBitsV6 {
		return nil
	}
	return map[string]string{"node-cidr-mask-size-ipv6": strconv.Itoa(HostBitsV6(pods))}
}

// addresses is the kubelet's node-ip.
func (n Node) addresses() string {
	if !n.IPv6.IsValid() {
		return n.IP
	}
	return n.IP + "," + n.IPv6.String()
}
