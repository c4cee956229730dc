package plan

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// APIProxy is where every host reaches the API: its own proxy in front of all masters.
func APIProxy() netip.AddrPort { return netip.AddrPortFrom(loopback, APIProxyPort) }

// Mirror is where every host's containerd finds the cluster image's containers.
func Mirror() netip.AddrPort { return netip.AddrPortFrom(loopback, MirrorPort) }

// EtcdPeerURL is the address by which etcd knows a master's member.
func (h Host) EtcdPeerURL() string {
	return "https://" + netip.AddrPortFrom(h.IP, EtcdPeerPort).String()
}

// InitialCluster renders etcd's initial-cluster flag for these members.
func InitialCluster(members []Host) string {
	entries := make([]string, len(members))
	for i, h := range members {
		entries[i] = h.NodeName + "=" + h.EtcdPeerURL()
	}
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

// apiNames lists what an API server's certificate must name beyond kubeadm's defaults.
func (s Spec) apiNames(masters ...Host) []string {
	names := append([]string{"localhost", loopback.String()}, s.CertSANs...)
	if s.ControlPlaneEndpoint != "" {
		names = append(names, hostPart(s.ControlPlaneEndpoint))
	}
	for _, h := range masters {
		// An SSH alias may hold characters that no certificate can.
		if name := hostPart(h.Address); !strings.Contains(name, "_") {
			names = append(names, name)
		}
	}
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func hostPart(address string) string {
	if _, err := netip.ParseAddr(address); err == nil {
		return address
	}
	return (&url.URL{Host: address}).Hostname()
}

func (s Spec) kubeadmCluster(sans []string) kubeadm.Cluster {
	return kubeadm.Cluster{
		Name:         s.Name,
		Version:      s.Image.Kubernetes,
		Endpoint:     APIProxy().String(),
		PodCIDR:      s.Network.PodCIDR.String(),
		SvcCIDR:      s.Network.SvcCIDR.String(),
		EtcdTag:      s.Image.EtcdTag,
		CoreDNSTag:   s.Image.CoreDNSTag,
		EtcdDir:      s.DataRoot.Etcd(),
		ProxyMode:    s.Network.ProxyMode,
		SANs:         sans,
		SharedKernel: slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.Facts.Container }),
	}
}

func (s Spec) kubeadmNode(h Host) kubeadm.Node {
	return kubeadm.Node{
		Name:       h.NodeName,
		IP:         h.IP.String(),
		APIPort:    APIServerPort,
		CRISocket:  CRISocket,
		KubeletDir: s.DataRoot.Kubelet(),
		PatchesDir: PatchesDir,
	}
}

// SharedConfig renders the kubeadm configuration of the cluster-wide tasks, for
// the master that runs them.
func (s Spec) SharedConfig(leader Host) string {
	return kubeadm.Shared(s.kubeadmCluster(s.apiNames(s.Masters()...)), s.kubeadmNode(leader))
}

// controlPlaneInput depends on no other host, so adding one restarts nothing.
func (s Spec) controlPlaneInput(h Host) *KubeadmInput {
	sans := s.apiNames(h)
	return &KubeadmInput{Config: kubeadm.ControlPlane(s.kubeadmCluster(sans), s.kubeadmNode(h)), SANs: sans}
}

func (s Spec) kubeletInput(h Host) *KubeletInput {
	config := kubeadm.Join(s.kubeadmNode(h), KubeletConfig)
	if h.Role == Master {
		// Without the SANs, a change to them leaves the kubelet running.
		config = kubeadm.ControlPlane(s.kubeadmCluster(nil), s.kubeadmNode(h))
	}
	return &KubeletInput{
		Config: config,
		Patch:  kubeadm.KubeletPatch(h.Facts.CgroupDriver, ResolvConf, h.Facts.Container),
		Taints: s.marksFor(h).Taints,
	}
}
