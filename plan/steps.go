package plan

import (
	"net/netip"
)

// StepKind names what a step does. A kind occurs at most once in a plan.
type StepKind string

// The kinds of step. Their names are stored, and never change.
const (
	EnsureAgent        StepKind = "keep-agent"
	RetireEtcd         StepKind = "retire-etcd"
	RestartServices    StepKind = "restart-services"
	FetchLayers        StepKind = "fetch-layers"
	ConfigureKernel    StepKind = "configure-kernel"
	ConfigureResolver  StepKind = "configure-resolver"
	InstallPrograms    StepKind = "install-programs"
	ServeMirror        StepKind = "serve-mirror"
	StartContainerd    StepKind = "start-containerd"
	PullImages         StepKind = "pull-images"
	ProvideIptables    StepKind = "provide-iptables"
	ServeAPIProxy      StepKind = "serve-api-proxy"
	WriteCAs           StepKind = "write-authorities"
	BootstrapEtcd      StepKind = "found-etcd"
	WriteControlPlane  StepKind = "write-control-plane"
	StartKubelet       StepKind = "start-kubelet"
	AwaitAPI           StepKind = "await-api"
	StartPodNetwork    StepKind = "start-pod-network"
	AwaitServiceProxy  StepKind = "await-service-proxy"
	ServePodNetwork    StepKind = "serve-pod-network"
	WriteHostAliases   StepKind = "write-host-aliases"
	HoldDNSAddress     StepKind = "hold-dns-address"
	GuardMetadata      StepKind = "guard-metadata"
	RefreshPods        StepKind = "refresh-pods"
	ProbeControlPlane  StepKind = "probe-control-plane"
	CheckMounts        StepKind = "check-mounts"
	RecordMounts       StepKind = "record-mounts"
	StopControlPlane   StepKind = "stop-control-plane"
	RemoveControlPlane StepKind = "shed-control-plane"
	Leave              StepKind = "leave"
	WriteRootfs        StepKind = "write-rootfs"
	StoreCleanScripts  StepKind = "keep-clean-scripts"
	RunFirstScripts    StepKind = "run-first-scripts"
	RunInitScripts     StepKind = "run-init-scripts"
	RunNodeScripts     StepKind = "run-node-scripts"
	RunLastScripts     StepKind = "run-last-scripts"
)

// Step is one unit of work. Of the inputs, only that of its kind is set.
type Step struct {
	Kind  StepKind `json:"kind"`
	Phase Phase    `json:"phase"`

	APIProxy   *APIProxyInput   `json:"apiProxy,omitempty"`
	Etcd       *EtcdInput       `json:"etcd,omitempty"`
	Kubeadm    *KubeadmInput    `json:"kubeadm,omitempty"`
	Kubelet    *KubeletInput    `json:"kubelet,omitempty"`
	PodNetwork *PodNetworkInput `json:"podNetwork,omitempty"`
	Restart    *RestartInput    `json:"restart,omitempty"`
	Containerd *ContainerdInput `json:"containerd,omitempty"`
	Pods       *PodsInput       `json:"pods,omitempty"`
	Rootfs     *RootfsInput     `json:"rootfs,omitempty"`
	Scripts    *ScriptsInput    `json:"scripts,omitempty"`
	// Agent is in plans that format 1 stored, and is ignored.
	Agent      string      `json:"agent,omitempty"`
	Aliases    []HostAlias `json:"aliases,omitempty"`
	DNSAddress netip.Addr  `json:"dnsAddress,omitzero"`
}

// ContainerdInput is the input of StartContainerd.
type ContainerdInput struct {
	SandboxImage string     `json:"sandboxImage"`
	Proxy        Proxy      `json:"proxy,omitzero"`
	Registries   []Registry `json:"registries,omitempty"`
}

// PodsInput is the input of RefreshPods: what a pod is given as it starts, and keeps.
type PodsInput struct {
	Domain string     `json:"domain"`
	DNS    netip.Addr `json:"dns"`
	MTU    int        `json:"mtu,omitempty"`
}

// APIProxyInput is the input of ServeAPIProxy.
type APIProxyInput struct {
	Masters []netip.Addr `json:"masters"`
	CACert  string       `json:"caCert"`
}

// EtcdInput is the input of BootstrapEtcd and RetireEtcd, and part of WriteControlPlane's.
type EtcdInput struct {
	InitialCluster string `json:"initialCluster,omitempty"`
	// Incarnation counts the members that this host had before. Data of an earlier one is never used.
	Incarnation uint64 `json:"incarnation,omitempty"`
	// Restored, for BootstrapEtcd, names the snapshot that the first data is made from.
	Restored Restored `json:"restored,omitzero"`
}

// RestartInput is the input of RestartServices, which acts once for each serial.
type RestartInput struct {
	Serial uint64 `json:"serial"`
	// Level is 1 for the kubelet, 2 for containerd too, and 3 for the node services too.
	Level int `json:"rung"`
}

// KubeadmInput is the input of WriteControlPlane.
type KubeadmInput struct {
	Config string `json:"config"`
	// SANs are the names, beyond kubeadm's own, that the API's certificate must hold.
	SANs []string `json:"sans"`
	// Pods has a digest of each static pod's settings. The pod carries it, and so shows which it runs with.
	Pods map[string]string `json:"pods,omitempty"`
	// Env is by static pod, for a kubeadm that cannot set variables.
	Env       map[string][]string `json:"env,omitempty"`
	EtcdImage string              `json:"etcdImage,omitempty"`
	AuditLog  bool                `json:"auditLog,omitempty"`
	Renewal   uint64              `json:"renewal,omitempty"`
	// PodSecurity is the default level, if it is not Kubernetes' own.
	PodSecurity string `json:"podSecurity,omitempty"`
}

// KubeletInput is the input of StartKubelet.
type KubeletInput struct {
	Config string `json:"config"`
	// Patch is in plans that format 1 stored, and is ignored.
	Patch string `json:"patch,omitempty"`
	// Taints are set as the Node registers, before any pod can land on it.
	// Later changes go through the API and restart nothing.
	Taints  []Taint `json:"taints,omitempty"`
	Renewal uint64  `json:"renewal,omitempty"`
	// Restored is the generation of the last restore, after which the kubelet starts afresh.
	Restored uint64 `json:"restored,omitempty"`
}

// PodNetworkInput is the input of StartPodNetwork and ServePodNetwork.
type PodNetworkInput struct {
	PodCIDR netip.Prefix `json:"podCIDR"`
	SvcCIDR netip.Prefix `json:"svcCIDR,omitzero"`
	MTU     int          `json:"mtu,omitempty"`
}
