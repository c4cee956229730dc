package plan

import (
	"net/netip"
)

// ContainerdInput is the input of StartContainerd.
type ContainerdInput struct {
	SandboxImage string     `json:"sandboxImage"`
	Proxy        Proxy      `json:"proxy,omitzero"`
	Registries   []Registry `json:"registries,omitempty"`
	// Pool is what the host's pool adds.
	Pool  Containerd      `json:"pool,omitzero"`
	Files []ComponentFile `json:"files,omitempty"`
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

// ControlPlaneInput is the input of WriteControlPlane.
type ControlPlaneInput struct {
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
	PodSecurity string    `json:"podSecurity,omitempty"`
	Etcd        EtcdInput `json:"etcd"`
	// EtcdUser has etcd run as the host's user etcd. LimitsEvents is as in Admission.
	EtcdUser     bool `json:"etcdUser,omitempty"`
	LimitsEvents bool `json:"limitsEvents,omitempty"`
	// RefusesRevoked means that the API server reads AuthorizationConfig.
	RefusesRevoked bool `json:"refusesRevoked,omitempty"`
	// Trust counts in the digests of the pods that read it. Bridge follows the API's certificate.
	Trust  Trusted `json:"trust,omitempty"`
	Bridge string  `json:"bridge,omitempty"`
	// Files count in the digests of their pods.
	Files []ComponentFile `json:"files,omitempty"`
}

// KubeletInput is the input of StartKubelet.
type KubeletInput struct {
	Config string `json:"config"`
	// Taints are set as the Node registers, before any pod can land on it.
	// Later changes go through the API and restart nothing.
	Taints  []Taint `json:"taints,omitempty"`
	Renewal uint64  `json:"renewal,omitempty"`
	// PrivateFiles keeps the settings of the kubelet and the pod network to root, and etcd's directory to its owner.
	PrivateFiles bool `json:"privateFiles,omitempty"`
	// Serving means that the kubelet has a KubeletServingCertificate.
	Serving bool `json:"serving,omitempty"`
	// InheritsName means that another host has had this node name, so only a certificate in this host's group is let in.
	InheritsName bool `json:"inheritsName,omitempty"`
	// CAs is the bundle of Kubernetes' CAs, once that was rotated.
	CAs string `json:"cas,omitempty"`
	// Tokens is the generation of the last new key for tokens. A kubelet that restarts renews those of its pods.
	Tokens uint64 `json:"tokens,omitempty"`
	// Restored is the generation of the last restore, after which the kubelet starts afresh.
	Restored uint64          `json:"restored,omitempty"`
	Files    []ComponentFile `json:"files,omitempty"`
}

// PodNetworkInput is the input of StartPodNetwork and ServePodNetwork.
type PodNetworkInput struct {
	PodCIDR netip.Prefix `json:"podCIDR"`
	SvcCIDR netip.Prefix `json:"svcCIDR,omitzero"`
	MTU     int          `json:"mtu,omitempty"`
	// These are valid with dual stack.
	PodCIDRv6 netip.Prefix `json:"podCIDRv6,omitzero"`
	SvcCIDRv6 netip.Prefix `json:"svcCIDRv6,omitzero"`
}
