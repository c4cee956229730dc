package plan

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Loopback is where a host reaches its own node services.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// APIProxy is where every host reaches the API: its own proxy in front of all masters.
func APIProxy() netip.AddrPort { return netip.AddrPortFrom(Loopback, APIProxyPort) }

// Mirror is where every host's containerd finds the cluster image's containers.
func Mirror() netip.AddrPort { return netip.AddrPortFrom(Loopback, MirrorPort) }

// EtcdPeerURL is the address by which etcd knows a master's member.
func (h Host) EtcdPeerURL() string {
	return "https://" + netip.AddrPortFrom(h.IP, EtcdPeerPort).String()
}

// InitialCluster renders etcd's initial-cluster flag for these members.
func InitialCluster(members []Host) string {
	entries := lists.Map(members, func(h Host) string { return h.NodeName + "=" + h.EtcdPeerURL() })
	slices.Sort(entries)
	return strings.Join(entries, ",")
}

// DNSAddress is the address that kubeadm gives the DNS Service: the range's tenth.
func (n Network) DNSAddress() netip.Addr {
	addr := n.SvcCIDR.Addr()
	for range 10 {
		addr = addr.Next()
	}
	return addr
}

// SharedKernel reports whether any host is a container.
func (s Spec) SharedKernel() bool {
	return slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.Facts.Container })
}

// KubeadmProxy gives kube-proxy's settings, for kubeadm's document.
func (s Spec) KubeadmProxy() kubeadm.Proxy {
	if !s.Network.RunsKubeProxy() {
		return kubeadm.Proxy{}
	}
	return kubeadm.Proxy{Mode: s.Network.ProxyMode, SharedKernel: s.SharedKernel(), Fields: s.ProxyFields()}
}

// ProxyConfig renders kube-proxy's own file, for a kubeadm that cannot print it.
func (s Spec) ProxyConfig(kubeconfig string) string {
	return kubeadm.ProxyFile(s.KubeadmProxy(), s.Network.PodRanges().String(), kubeconfig)
}

// DigestAnnotation is on a pod of ours, and is a digest of the settings that it was made with.
const DigestAnnotation = "sealer.aliyun.com/settings"

// The static pods of a master.
const (
	EtcdPod              = "etcd"
	APIServerPod         = "kube-apiserver"
	ControllerManagerPod = "kube-controller-manager"
	SchedulerPod         = "kube-scheduler"
)
