package planner

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// apiNames lists what an API server's certificate must name beyond kubeadm's defaults.
func apiNames(s plan.Spec, masters ...plan.Host) []string {
	names := append([]string{"localhost", plan.Loopback.String()}, s.CertSANs...)
	if s.DNS.Domain != "" {
		names = append(names, "kubernetes.default.svc."+s.DNS.Domain)
	}
	if s.ControlPlaneEndpoint != "" {
		names = append(names, hostPart(s.ControlPlaneEndpoint))
	}
	if s.ControlPlaneVIP.IsValid() {
		names = append(names, s.ControlPlaneVIP.String())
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

// kubeadmBase is all of the cluster that a kubelet depends on.
func kubeadmBase(s plan.Spec) kubeadm.Cluster {
	return kubeadm.Cluster{
		Name: s.Name, Version: s.Image.Kubernetes, Endpoint: plan.APIProxy().String(),
		PodCIDR: s.Network.PodRanges().String(), SvcCIDR: s.Network.SvcRanges().String(), Domain: s.DNS.ClusterDomain(),
	}
}

func (s cluster) kubeadmCluster(sans []string) kubeadm.Cluster {
	c, k := kubeadmBase(s.Spec), s.Spec.Kubernetes
	c.EtcdTag, c.CoreDNSTag, c.EtcdDir, c.SANs = s.Spec.Image.EtcdTag, s.Spec.Image.CoreDNSTag, s.Spec.DataRoot.Etcd(), sans
	c.APIServer, c.ControllerManager = kubeadm.Component(s.apiServer()), kubeadm.Component(s.controllerManager())
	c.Scheduler, c.Etcd, c.Fields = kubeadm.Component(k.Scheduler), kubeadm.Component(k.Etcd), k.Kubeadm.Cluster
	return hardenControlPlane(c, s.Spec)
}

// apiServer can read encrypted Secrets from the start, so that one master may begin to write them before the next has changed.
func (s cluster) apiServer() plan.Component {
	k := s.Spec.Kubernetes
	c := plan.Component{Env: k.APIServer.Env, Volumes: slices.Clone(k.APIServer.Volumes), Args: map[string]string{
		"encryption-provider-config": plan.PKIDir + "/" + plan.DecryptSecrets,
		"service-account-issuer":     "https://kubernetes.default.svc." + cmp.Or(s.TokenDomain, plan.DefaultDomain),
	}}
	if s.Spec.Image.Before("1.20") {
		c.Args["service-account-signing-key-file"] = plan.PKIDir + "/sa.key"
	}
	if k.EncryptSecrets {
		c.Args["encryption-provider-config"] = plan.PKIDir + "/" + plan.EncryptSecrets
	}
	if k.AuditLog {
		maps.Copy(c.Args, map[string]string{
			"audit-policy-file": plan.AuditPolicy, "audit-log-path": plan.AuditLogDir + "/audit-log.json",
			"audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100",
		})
		c.Volumes = slices.Concat(c.Volumes, []plan.Volume{
			{Name: "sealer-audit-policy", HostPath: plan.AuditPolicy, MountPath: plan.AuditPolicy, ReadOnly: true, PathType: "File"},
			{Name: "sealer-audit-log", HostPath: plan.AuditLogDir, MountPath: plan.AuditLogDir, PathType: "DirectoryOrCreate"},
		})
	}
	if k.Admission() != (plan.Admission{}) {
		file := k.Admission().File()
		c.Args["admission-control-config-file"] = file
		c.Volumes = append(c.Volumes, plan.Volume{Name: "sealer-pod-security", HostPath: file, MountPath: file, ReadOnly: true, PathType: "File"})
	}
	maps.Copy(c.Args, k.APIServer.Args)
	s.addCredentialFlags(c.Args)
	return c
}

func kubeadmNode(s plan.Spec, h plan.Host) kubeadm.Node {
	return kubeadm.Node{
		Name:       h.NodeName,
		IP:         h.IP.String(),
		IPv6:       h.Facts.IPv6,
		APIPort:    plan.APIServerPort,
		CRISocket:  plan.CRISocket,
		KubeletDir: s.DataRoot.Kubelet(),
		PatchesDir: plan.PatchesDir,
	}
}

// SharedConfig renders the kubeadm configuration of the cluster-wide tasks, for
// the master that runs them. Its versions are those that every host has.
func SharedConfig(state fsm.State, leader plan.Host) string {
	s := cluster{state}
	s.Spec.Image = s.AddonImage
	return kubeadm.Shared(s.sharedCluster(), kubeadmNode(s.Spec, leader), s.Spec.KubeadmProxy())
}

// sharedCluster lacks the control plane's flags and variables. They may hold secrets, and every kubelet can read what is uploaded.
func (s cluster) sharedCluster() kubeadm.Cluster {
	c, none := s.kubeadmCluster(apiNames(s.Spec, s.Spec.StayingMasters()...)), kubeadm.Component{}
	c.APIServer, c.ControllerManager, c.Scheduler, c.Etcd = none, none, none, none
	return c
}

// controlPlaneInput depends on no other host, so adding one restarts nothing.
func (s cluster) controlPlaneInput(h plan.Host, etcd plan.EtcdInput) plan.ControlPlaneInput {
	sans, k := apiNames(s.Spec, h), s.Spec.Kubernetes
	c, etcdImage := s.kubeadmCluster(sans), k.SystemImages.Or(s.Spec.Image).Etcd
	var env map[string][]string
	if s.Spec.Image.Before("1.31") {
		env = map[string][]string{
			plan.EtcdPod:              c.Etcd.Env,
			plan.APIServerPod:         c.APIServer.Env,
			plan.ControllerManagerPod: c.ControllerManager.Env,
			plan.SchedulerPod:         c.Scheduler.Env,
		}
	}
	input := plan.ControlPlaneInput{
		Config: kubeadm.ControlPlane(c, kubeadmNode(s.Spec, h)), SANs: sans, Env: env,
		EtcdImage: etcdImage, AuditLog: k.AuditLog, PodSecurity: k.PodSecurity, Renewal: s.Spec.Renewal, Etcd: etcd,
		RefusesRevoked: s.RefusesRevoked(),
		Pods: map[string]string{
			plan.EtcdPod:              values.DigestOf(c.Version, c.Etcd, etcdImage),
			plan.APIServerPod:         values.DigestOf(c.Version, c.APIServer),
			plan.ControllerManagerPod: values.DigestOf(c.Version, c.ControllerManager),
			plan.SchedulerPod:         values.DigestOf(c.Version, c.Scheduler),
		},
	}
	return withFiles(s.withTrust(withProfile(input, k)), s.Spec.ComponentFiles(h, staticPods...))
}

func (s cluster) kubeletInput(h plan.Host) plan.KubeletInput {
	node, k := kubeadmNode(s.Spec, h), s.Spec.KubernetesOn(h)
	node.KubeletArgs = k.Kubelet.Args
	settings := kubeadm.KubeletSettings{
		CACert: plan.PKIDir + "/ca.crt", CgroupDriver: h.Facts.CgroupDriver, ResolvConf: plan.ResolvConf, DNS: podsInput(s.Spec).DNS.String(),
		SharedDisk: h.Facts.Container, Fields: hardenKubelet(kubeletFields(s.Spec, h), s.Spec),
	}
	s.addKubeletCredentials(h, &node, &settings)
	return plan.KubeletInput{
		Serving: s.servesCertificate(), InheritsName: s.InheritsName(h),
		Config: kubeadm.Kubelet(kubeadmBase(s.Spec), node, settings),
		Taints: labelsAndTaints(s.Spec, h).Taints, Renewal: s.Spec.Renewal, Restored: s.Restored.Generation,
		Files: s.Spec.ComponentFiles(h, plan.KubeletReader), PrivateFiles: s.Spec.Hardened,
		CAs: s.Keys.Trust.Bundle(plan.KubernetesCA), Tokens: s.Keys.Tokens,
	}
}

func podsInput(s plan.Spec) plan.PodsInput {
	return plan.PodsInput{Domain: s.DNS.ClusterDomain(), DNS: cmp.Or(s.DNS.NodeLocal, s.Network.DNSAddress()), MTU: s.Network.MTU}
}

func containerdInput(s plan.Spec, h plan.Host) plan.ContainerdInput {
	input := plan.ContainerdInput{SandboxImage: s.Kubernetes.SystemImages.Or(s.Image).Pause}
	if !h.Facts.ForeignRuntime {
		input.Proxy, input.Registries = s.EffectiveProxy(), s.Registries
		input.Pool, input.Files = s.PoolNamed(h.Pool).Containerd, s.ComponentFiles(h, plan.ContainerdReader)
	}
	return input
}
