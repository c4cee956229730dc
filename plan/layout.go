package plan

import "path"

// Ports that every host uses. The API proxy and the mirror listen on loopback only.
const (
	APIServerPort = 6443
	APIProxyPort  = 6444
	MirrorPort    = 6445
	AgentPort     = 7443
	RaftPort      = 7444
	GossipPort    = 7445
	// A leader with a RAM role serves these two, to instances that enrol themselves.
	AgentDownloadPort = 7446
	JoinPort          = 7447
	MetricsPort       = 7448
	EtcdClientPort    = 2379
	EtcdPeerPort      = 2380
	VXLANPort         = 8472
)

// LeaveUnit runs the uninstall on a host that is removed.
const LeaveUnit = "sealer-leave.service"

// Places on a host that do not move with the data root.
const (
	BinDir      = "/usr/local/bin"
	AgentBinary = BinDir + "/sealer-agent"
	// StagedAgentPrefix starts the name of an agent that is uploaded but not installed.
	// It is not below /tmp, which may be mounted noexec.
	StagedAgentPrefix = BinDir + "/.sealer-agent-"
	AgentDir          = "/var/lib/sealer"
	KubernetesDir     = "/etc/kubernetes"
	PKIDir            = KubernetesDir + "/pki"
	KubeletConfig     = KubernetesDir + "/kubelet.conf"
	AdminConfig       = KubernetesDir + "/admin.conf"
	// PauseFile, while it exists, keeps the agent from changing its host.
	PauseFile = AgentDir + "/paused"
	// MountsFile says on which mounts the host's data was last seen.
	MountsFile = AgentDir + "/mounts.json"
	// NodeServices is the file that sealer-node.service follows.
	NodeServices = AgentDir + "/node/services.json"
	// NodeServicesSocket is where they answer the agent. It is not in /run/sealer, which goes when the agent stops.
	NodeServicesSocket = "/run/sealer-node.sock"
	// ResolvConf is the resolver file that pods inherit.
	ResolvConf = AgentDir + "/node/resolv.conf"
	// KubeadmDir holds the configuration that kubeadm was run with.
	KubeadmDir = AgentDir + "/kubeadm"
	// PatchesDir holds this host's removals from the cluster's configuration.
	PatchesDir = KubeadmDir + "/patches"
	CRISocket  = "/run/containerd/containerd.sock"
	// RestoreDir is where the seed leaves a snapshot of etcd, named by its digest.
	RestoreDir = AgentDir + "/restore"
	// ChartsDir holds the cluster image's charts, on masters.
	ChartsDir = AgentDir + "/charts"
	// CleanScripts holds the scripts that are still to run when the host is cleared.
	CleanScripts = AgentDir + "/clean-scripts.json"
	// HistoryFile is the host's own account of its steps and repairs.
	HistoryFile = AgentDir + "/history.jsonl"
	// HelmBinary is not on the PATH, which may have the operator's own.
	HelmBinary  = "/usr/local/lib/sealer/helm"
	AuditPolicy = KubernetesDir + "/audit-policy.yaml"
	AuditLogDir = "/var/log/kube-audit"
	// The API server reads encrypted Secrets with either of these, and writes them only with the second.
	DecryptSecrets = "secrets-decrypt.key"
	EncryptSecrets = "secrets-encrypt.key"
)

// The names of images in a host's store.
const (
	CurrentImageName = "cluster:current"
	NextImageName    = "cluster:next"
)

// DataRoot is the directory that holds a host's bulky data; empty means /var/lib.
type DataRoot string

// Dir is the root itself.
func (r DataRoot) Dir() string {
	if r == "" {
		return "/var/lib"
	}
	return string(r)
}

// Containerd is containerd's root directory.
func (r DataRoot) Containerd() string { return path.Join(r.Dir(), "containerd") }

// Kubelet is the kubelet's root directory.
func (r DataRoot) Kubelet() string { return path.Join(r.Dir(), "kubelet") }

// Etcd is etcd's data directory.
func (r DataRoot) Etcd() string { return path.Join(r.Dir(), "etcd") }

// Store is the directory of the host's image store.
func (r DataRoot) Store() string { return path.Join(r.Dir(), "sealer", "store") }

// DataDirs lists the directories of a host's bulky data, each of which may be on a disk of its own.
func (p Plan) DataDirs() []string {
	dirs := []string{p.DataRoot.Store(), p.DataRoot.Containerd(), p.DataRoot.Kubelet()}
	if p.Host.Role == Master {
		dirs = append(dirs, p.DataRoot.Etcd())
	}
	return dirs
}
