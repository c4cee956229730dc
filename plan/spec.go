// Package plan holds the types that the seed, the leader and the agents share: the cluster's spec,
// a host's plan and report, the status, and the paths and ports on a host.
package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Spec is the cluster as the operator declared it, with every host resolved to
// its agent. It is replicated, so it holds no SSH or cloud secret; registries' passwords are its own.
type Spec struct {
	Name    string  `json:"name"`
	Image   Image   `json:"image"`
	Network Network `json:"network"`
	// Agents has the digest of the agent that new hosts get, by architecture.
	Agents               map[string]string `json:"agents"`
	CertSANs             []string          `json:"certSANs,omitempty"`
	ControlPlaneEndpoint string            `json:"controlPlaneEndpoint,omitempty"`
	DataRoot             DataRoot          `json:"dataRoot,omitempty"`
	MastersSchedulable   bool              `json:"mastersSchedulable,omitempty"`
	// ReportOnly is management.autoRepair turned off.
	ReportOnly bool `json:"reportOnly,omitempty"`
	// Hardened turns profiling off, and keeps the kubelet's files to root. The first release's specs lack it.
	Hardened bool `json:"hardened,omitempty"`
	// StageOnly stops every host after the fetch phase.
	StageOnly bool `json:"stageOnly,omitempty"`
	// Renewal counts the operator's requests for new certificates.
	Renewal uint64 `json:"renewal,omitempty"`
	// CheckCredentials gives kubelets serving certificates, and has the API servers verify those and refuse what is revoked.
	// The first release's specs lack it.
	CheckCredentials bool `json:"checkCredentials,omitempty"`
	// Chore is the operator's last reboot or restart. No required reboot begins before RebootsPutOff, in Unix time.
	Chore         Chore `json:"chore,omitzero"`
	RebootsPutOff int64 `json:"rebootsPutOff,omitempty"`
	// GracefulShutdown has the kubelets stop their pods before a host goes down. The first release's specs lack it.
	GracefulShutdown bool `json:"gracefulShutdown,omitempty"`
	// Prune lists the leftovers that the operator has agreed to delete.
	Prune []Object `json:"prune,omitempty"`
	Settings
	Cloud Cloud  `json:"cloud,omitzero"`
	Hosts []Host `json:"hosts"`
}

// Image identifies a cluster image and the versions inside it.
type Image struct {
	Reference  string `json:"reference"`
	Digest     string `json:"digest"`
	Kubernetes string `json:"kubernetes"`
	EtcdTag    string `json:"etcdTag"`
	CoreDNSTag string `json:"coreDNSTag"`
	PauseTag   string `json:"pauseTag"`
	// Size is that of all layers, in bytes.
	Size          int64    `json:"size"`
	Architectures []string `json:"architectures"`
	// Core is a digest of the programs and Kubernetes' own images. A host needs a rollout slot only to change these.
	Core string `json:"core,omitempty"`
	// Extras lists the other container images, and Charts gives each chart's digest by its name.
	Extras []string          `json:"extras,omitempty"`
	Charts map[string]string `json:"charts,omitempty"`
	// Rootfs is a digest of the files that a Kubefile, or sealer, has put in the image.
	Rootfs  string  `json:"rootfs,omitempty"`
	Product Product `json:"product,omitzero"`
	// Declared is what the Clusterfile names, if the leader has since followed a newer release.
	Declared string `json:"declared,omitempty"`
}

// Network is the cluster's networking, with defaults filled in.
type Network struct {
	PodCIDR netip.Prefix `json:"podCIDR"`
	SvcCIDR netip.Prefix `json:"svcCIDR"`
	// PodCIDRv6 and SvcCIDRv6 are both valid with dual stack, and otherwise neither is.
	PodCIDRv6 netip.Prefix `json:"podCIDRv6,omitzero"`
	SvcCIDRv6 netip.Prefix `json:"svcCIDRv6,omitzero"`
	// NodeCIDR, when valid, picks each host's address among several.
	NodeCIDR netip.Prefix `json:"nodeCIDR,omitzero"`
	Plugin   string       `json:"plugin"`
	// MTU is that of pod interfaces; zero derives it from the host's link.
	MTU       int    `json:"mtu,omitempty"`
	ProxyMode string `json:"proxyMode"`
	// Policy has NetworkPolicy enforced, with PluginFlannel only. The first release's specs lack it.
	Policy bool `json:"policy,omitempty"`
}

// Values of Network.Plugin.
const (
	PluginFlannel = "flannel"
	PluginNone    = "none"
)

// Role is what a host does in the cluster.
type Role string

// The roles, under the names that a Clusterfile uses.
const (
	Master Role = "master"
	Worker Role = "node"
)

// Host is one member of the cluster. ID, not an address, is its identity.
type Host struct {
	ID string `json:"id"`
	// KeyID pins the key of an agent of the first release, whose ID is random. Any other ID is made from its key.
	KeyID string `json:"keyID,omitempty"`
	// Replaces is the ID that this host had before it was re-imaged.
	Replaces string `json:"replaces,omitempty"`
	Role     Role   `json:"role"`
	// Address is how the Clusterfile names the host.
	Address string `json:"address"`
	// IP is where the other hosts reach it.
	IP       netip.Addr        `json:"ip"`
	NodeName string            `json:"nodeName"`
	Labels   map[string]string `json:"labels,omitempty"`
	Taints   []Taint           `json:"taints,omitempty"`
	// EnvFrom names those of Env that are secrets.
	EnvFrom EnvSources `json:"envFrom,omitempty"`
	// Pool names the host's pool, if it is in one. Kubelet is the host's own.
	Pool    string  `json:"pool,omitempty"`
	Kubelet Kubelet `json:"kubelet,omitzero"`
	// Env holds variables for this host's scripts.
	Env   map[string]string `json:"env,omitempty"`
	Facts Facts             `json:"facts"`
	// Joined is the generation that added the host to an installed cluster. First marks FirstMaster.
	Joined uint64 `json:"joined,omitempty"`
	First  bool   `json:"first,omitempty"`
	// Removal is set on a host that is on its way out of its role.
	Removal Removal `json:"fate,omitempty"`
	// Retires means that the leader chose to remove it, and deletes the instance afterwards.
	Retires bool `json:"retires,omitempty"`
	// Maintenance means that the operator wants it drained and held out of service.
	Maintenance bool `json:"maintenance,omitempty"`
}

// Removal is what becomes of a host that the Clusterfile no longer lists in its role.
type Removal string

// A host that stays has no Removal.
const (
	Removed Removal = "removed"
	// Demoted is a master that becomes a worker.
	Demoted Removal = "demoted"
)

// Leaves reports whether the host is being removed or demoted.
func (h Host) Leaves() bool { return h.Removal != "" }

// Facts are what was measured on a host before anything was installed there.
type Facts struct {
	Arch string `json:"arch"`
	// Container means that the host shares its kernel and its disk with others.
	Container bool `json:"container,omitempty"`
	// CgroupDriver is the driver of the containerd that the host will use.
	CgroupDriver string `json:"cgroupDriver"`
	// ForeignRuntime means that this containerd was there before, and is never configured.
	ForeignRuntime bool   `json:"foreignRuntime,omitempty"`
	MachineID      string `json:"machineID,omitempty"`
	// IPv6 is the Node's second address, if the cluster has dual stack and the host has one.
	IPv6 netip.Addr `json:"ipv6,omitzero"`
}

// Taint is a Kubernetes node taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// Host finds a member by its agent ID.
func (s Spec) Host(id string) (Host, bool) {
	return lists.Find(s.Hosts, func(h Host) bool { return h.ID == id })
}

// HostsByID indexes the hosts by agent ID.
func (s Spec) HostsByID() map[string]Host {
	hosts := make(map[string]Host, len(s.Hosts))
	for _, h := range s.Hosts {
		hosts[h.ID] = h
	}
	return hosts
}

// Masters lists the control-plane hosts in the spec's order.
func (s Spec) Masters() []Host {
	var masters []Host
	for i := range s.Hosts {
		if s.Hosts[i].Role == Master {
			masters = append(masters, s.Hosts[i])
		}
	}
	return masters
}

// SortHosts gives hosts the order of a spec: by role and address, so that reordering a Clusterfile changes nothing.
func SortHosts(hosts []Host) {
	slices.SortStableFunc(hosts, func(a, b Host) int { return cmp.Or(cmp.Compare(a.Role, b.Role), a.IP.Compare(b.IP)) })
}

// ShortestSecret is the least length at which a value is kept out of logs and reports. Every log is full of shorter ones, such as 1 and on.
const ShortestSecret = 4

// Majority is the least number out of n that no other such group can miss.
func Majority(n int) int { return n/2 + 1 }

// StayingMasters is Masters less those that are on their way out.
func (s Spec) StayingMasters() []Host { return slices.DeleteFunc(s.Masters(), Host.Leaves) }

// NodeNames is the set of the hosts' node names.
func (s Spec) NodeNames() map[string]bool {
	names := make(map[string]bool, len(s.Hosts))
	for _, h := range s.Hosts {
		names[h.NodeName] = true
	}
	return names
}

// namedItems is how many hosts or objects a line of a summary names.
const namedItems = 8

// NameSome lists the first few items, and counts the rest.
func NameSome[T any](items []T) string {
	var names []string
	for _, item := range items[:min(len(items), namedItems)] {
		names = append(names, fmt.Sprint(item))
	}
	if more := len(items) - namedItems; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// Same reports whether committing the other spec would change nothing.
func (s Spec) Same(o Spec) bool { return values.SameJSON(s, o) }

// BackupsLeftOn words what a master that leaves still holds. A backup.dir of the operator's may be shared, so nothing in it is deleted.
func (s Spec) BackupsLeftOn(h Host) string {
	if h.Role != Master || s.Backup.Dir == "" || s.Backup.Dir == DefaultBackup.Dir {
		return ""
	}
	return "leave its backups in " + s.Backup.Dir + ", which hold every CA key"
}

// HasAddress reports whether a host has this Address.
func (s Spec) HasAddress(name string) bool {
	return slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.Address == name })
}
