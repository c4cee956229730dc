package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// Stamp says which cluster a plan belongs to and orders that cluster's plans.
type Stamp struct {
	ClusterID string `json:"clusterID"`
	// Epoch outranks the other counters, so that a restored log can supersede newer plans.
	Epoch uint64 `json:"epoch"`
	// Generation is that of the spec.
	Generation uint64 `json:"generation"`
	// Revision orders plans of one generation: each opened barrier adds steps.
	Revision uint64 `json:"revision"`
}

// Compare orders two stamps of one cluster, older first.
func (s Stamp) Compare(o Stamp) int {
	return cmp.Or(cmp.Compare(s.Epoch, o.Epoch), cmp.Compare(s.Generation, o.Generation), cmp.Compare(s.Revision, o.Revision))
}

// Plan is everything that one host is to converge on. Its only secrets are the logins of registries and proxies, and any in scripts' variables and files.
type Plan struct {
	Stamp    Stamp    `json:"stamp"`
	Host     Host     `json:"host"`
	Image    Image    `json:"image"`
	DataRoot DataRoot `json:"dataRoot,omitempty"`
	Steps    []Step   `json:"steps"`
	// Awaits is what must happen before the plan gains its remaining steps.
	Awaits Barrier `json:"awaits,omitempty"`
	// Paused forbids every change to the host; ReportOnly forbids repairs.
	Paused     bool `json:"paused,omitempty"`
	ReportOnly bool `json:"reportOnly,omitempty"`
	// NextImage is the digest of an image to fetch ahead, for when the host has its turn.
	NextImage string `json:"nextImage,omitempty"`
}

// Phase groups steps for progress and status.
type Phase string

// The phases, in order.
const (
	PhasePreflight    Phase = "preflight"
	PhaseFetch        Phase = "fetch"
	PhaseRuntime      Phase = "runtime"
	PhaseControlPlane Phase = "control-plane"
	PhaseJoin         Phase = "join"
	PhaseAddons       Phase = "addons"
	PhaseReady        Phase = "ready"
	PhaseLeave        Phase = "leave"
)

// StepKind names what a step does. A kind occurs at most once in a plan.
type StepKind string

// The kinds of step. Their names are stored, and never change.
const (
	KeepAgent         StepKind = "keep-agent"
	RetireEtcd        StepKind = "retire-etcd"
	RestartServices   StepKind = "restart-services"
	FetchLayers       StepKind = "fetch-layers"
	ConfigureKernel   StepKind = "configure-kernel"
	ConfigureResolver StepKind = "configure-resolver"
	InstallPrograms   StepKind = "install-programs"
	ServeMirror       StepKind = "serve-mirror"
	StartContainerd   StepKind = "start-containerd"
	PullImages        StepKind = "pull-images"
	ProvideIptables   StepKind = "provide-iptables"
	ServeAPIProxy     StepKind = "serve-api-proxy"
	WriteAuthorities  StepKind = "write-authorities"
	FoundEtcd         StepKind = "found-etcd"
	WriteControlPlane StepKind = "write-control-plane"
	StartKubelet      StepKind = "start-kubelet"
	AwaitAPI          StepKind = "await-api"
	StartPodNetwork   StepKind = "start-pod-network"
	AwaitServiceProxy StepKind = "await-service-proxy"
	ServePodNetwork   StepKind = "serve-pod-network"
	WriteHostAliases  StepKind = "write-host-aliases"
	HoldDNSAddress    StepKind = "hold-dns-address"
	RefreshPods       StepKind = "refresh-pods"
	StopControlPlane  StepKind = "stop-control-plane"
	ShedControlPlane  StepKind = "shed-control-plane"
	Leave             StepKind = "leave"
	WriteRootfs       StepKind = "write-rootfs"
	KeepCleanScripts  StepKind = "keep-clean-scripts"
	RunFirstScripts   StepKind = "run-first-scripts"
	RunInitScripts    StepKind = "run-init-scripts"
	RunNodeScripts    StepKind = "run-node-scripts"
	RunLastScripts    StepKind = "run-last-scripts"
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
	// Agent is the digest that KeepAgent is to run.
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

// EtcdInput is the input of FoundEtcd and RetireEtcd, and part of WriteControlPlane's.
type EtcdInput struct {
	InitialCluster string `json:"initialCluster,omitempty"`
	// Incarnation counts the members that this host had before. Data of an earlier one is never used.
	Incarnation uint64 `json:"incarnation,omitempty"`
	// Restored, for FoundEtcd, names the snapshot that the first data is made from.
	Restored Restored `json:"restored,omitzero"`
}

// RestartInput is the input of RestartServices, which acts once for each serial.
type RestartInput struct {
	Serial uint64 `json:"serial"`
	// Rung is 1 for the kubelet, 2 for containerd too, and 3 for the node services too.
	Rung int `json:"rung"`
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
}

// KubeletInput is the input of StartKubelet.
type KubeletInput struct {
	Config string `json:"config"`
	// Patch, which stored plans may have, is merged over the kubelet's settings.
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

// Step finds the step of a kind.
func (p Plan) Step(kind StepKind) (Step, bool) {
	i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Kind == kind })
	if i < 0 {
		return Step{}, false
	}
	return p.Steps[i], true
}

// MayFollow reports why a host that holds a plan with the given stamp must refuse p.
func (p Plan) MayFollow(held Stamp, hostID string) error {
	switch {
	case p.Stamp.ClusterID != held.ClusterID:
		return fmt.Errorf("the plan is for cluster %s, and this host belongs to %s", p.Stamp.ClusterID, held.ClusterID)
	case p.Host.ID != hostID:
		return fmt.Errorf("the plan is for agent %s, and this is %s", p.Host.ID, hostID)
	case p.Stamp.Compare(held) < 0:
		return fmt.Errorf("the plan (%+v) is older than the one held (%+v)", p.Stamp, held)
	}
	return nil
}
