package plan

import (
	"cmp"
	"maps"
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
	if s.DNS.Domain != "" {
		names = append(names, "kubernetes.default.svc."+s.DNS.Domain)
	}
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

func (s Spec) sharedKernel() bool {
	return slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.Facts.Container })
}

// kubeadmBase is all of the cluster that a kubelet depends on.
func (s Spec) kubeadmBase() kubeadm.Cluster {
	return kubeadm.Cluster{
		Name: s.Name, Version: s.Image.Kubernetes, Endpoint: APIProxy().String(),
		PodCIDR: s.Network.PodCIDR.String(), SvcCIDR: s.Network.SvcCIDR.String(), Domain: s.DNS.ClusterDomain(),
	}
}

func (s State) kubeadmCluster(sans []string) kubeadm.Cluster {
	c, k := s.Spec.kubeadmBase(), s.Spec.Kubernetes
	c.EtcdTag, c.CoreDNSTag, c.EtcdDir, c.SANs = s.Spec.Image.EtcdTag, s.Spec.Image.CoreDNSTag, s.Spec.DataRoot.Etcd(), sans
	c.APIServer, c.ControllerManager = s.apiServer().rendered(), k.ControllerManager.rendered()
	c.Scheduler, c.Etcd, c.Fields = k.Scheduler.rendered(), k.Etcd.rendered(), k.Kubeadm.Cluster
	return c
}

// apiServer can read encrypted Secrets from the start, so that one master may begin to write them before the next has changed.
func (s State) apiServer() Component {
	k := s.Spec.Kubernetes
	c := Component{Env: k.APIServer.Env, Volumes: k.APIServer.Volumes, Args: map[string]string{
		"encryption-provider-config": PKIDir + "/" + DecryptSecrets,
		"service-account-issuer":     "https://kubernetes.default.svc." + cmp.Or(s.TokenDomain, DefaultDomain),
	}}
	if s.Spec.Image.Before("1.20") {
		c.Args["service-account-signing-key-file"] = PKIDir + "/sa.key"
	}
	if k.EncryptSecrets {
		c.Args["encryption-provider-config"] = PKIDir + "/" + EncryptSecrets
	}
	if k.AuditLog {
		maps.Copy(c.Args, map[string]string{
			"audit-policy-file": AuditPolicy, "audit-log-path": AuditLogDir + "/audit-log.json",
			"audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100",
		})
		c.Volumes = slices.Concat(c.Volumes, []Volume{
			{Name: "sealer-audit-policy", HostPath: AuditPolicy, MountPath: AuditPolicy, ReadOnly: true, PathType: "File"},
			{Name: "sealer-audit-log", HostPath: AuditLogDir, MountPath: AuditLogDir, PathType: "DirectoryOrCreate"},
		})
	}
	c.enforcePodSecurity(k.PodSecurity)
	maps.Copy(c.Args, k.APIServer.Args)
	return c
}

func (c Component) rendered() kubeadm.Component {
	rendered := kubeadm.Component{Args: c.Args, Env: c.Env}
	for _, v := range c.Volumes {
		rendered.Volumes = append(rendered.Volumes, kubeadm.Volume(v))
	}
	return rendered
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
// the master that runs them. Its versions are those that every host has.
func (s State) SharedConfig(leader Host) string {
	s.Spec.Image = s.AddonImage
	return kubeadm.Shared(s.sharedCluster(), s.Spec.kubeadmNode(leader), s.Spec.kubeadmProxy())
}

// sharedCluster lacks the control plane's flags and variables. They may hold secrets, and every kubelet can read what is uploaded.
func (s State) sharedCluster() kubeadm.Cluster {
	c, none := s.kubeadmCluster(s.Spec.apiNames(s.Spec.stayingMasters()...)), kubeadm.Component{}
	c.APIServer, c.ControllerManager, c.Scheduler, c.Etcd = none, none, none, none
	return c
}

func (s Spec) kubeadmProxy() kubeadm.Proxy {
	return kubeadm.Proxy{Mode: s.Network.ProxyMode, SharedKernel: s.sharedKernel(), Fields: s.Kubernetes.Kubeadm.Proxy}
}

// ProxyConfig renders kube-proxy's own file, for a kubeadm that cannot print it.
func (s Spec) ProxyConfig(kubeconfig string) string {
	return kubeadm.ProxyFile(s.kubeadmProxy(), s.Network.PodCIDR.String(), kubeconfig)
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

// controlPlaneInput depends on no other host, so adding one restarts nothing.
func (s State) controlPlaneInput(h Host) *KubeadmInput {
	sans, k := s.Spec.apiNames(h), s.Spec.Kubernetes
	c, etcdImage := s.kubeadmCluster(sans), k.SystemImages.Or(s.Spec.Image).Etcd
	var env map[string][]string
	if s.Spec.Image.Before("1.31") {
		env = map[string][]string{EtcdPod: c.Etcd.Env, APIServerPod: c.APIServer.Env, ControllerManagerPod: c.ControllerManager.Env, SchedulerPod: c.Scheduler.Env}
	}
	return &KubeadmInput{
		Config: kubeadm.ControlPlane(c, s.Spec.kubeadmNode(h)), SANs: sans, Env: env,
		EtcdImage: etcdImage, AuditLog: k.AuditLog, PodSecurity: k.PodSecurity, Renewal: s.Spec.Renewal,
		Pods: map[string]string{
			EtcdPod:              digestOf(c.Version, c.Etcd, etcdImage),
			APIServerPod:         digestOf(c.Version, c.APIServer),
			ControllerManagerPod: digestOf(c.Version, c.ControllerManager),
			SchedulerPod:         digestOf(c.Version, c.Scheduler),
		},
	}
}

func (s State) kubeletInput(h Host) *KubeletInput {
	node := s.Spec.kubeadmNode(h)
	node.KubeletArgs = s.Spec.Kubernetes.Kubelet.Args
	settings := kubeadm.KubeletSettings{
		CACert: PKIDir + "/ca.crt", CgroupDriver: h.Facts.CgroupDriver, ResolvConf: ResolvConf, DNS: s.Spec.podsInput().DNS.String(),
		SharedDisk: h.Facts.Container, Fields: s.Spec.Kubernetes.Kubeadm.Kubelet,
	}
	return &KubeletInput{
		Config: kubeadm.Kubelet(s.Spec.kubeadmBase(), node, settings),
		Taints: s.Spec.marksFor(h).Taints, Renewal: s.Spec.Renewal, Restored: s.Restored.Generation,
	}
}

func (s Spec) podsInput() *PodsInput {
	return &PodsInput{Domain: s.DNS.ClusterDomain(), DNS: cmp.Or(s.DNS.NodeLocal, s.Network.DNSAddress()), MTU: s.Network.MTU}
}

func (s Spec) containerdInput(h Host) *ContainerdInput {
	input := &ContainerdInput{SandboxImage: s.Kubernetes.SystemImages.Or(s.Image).Pause}
	if !h.Facts.ForeignRuntime {
		input.Proxy, input.Registries = s.EffectiveProxy(), s.Registries
	}
	return input
}
