// Package journal is the agent's memory of its own acts. An intent is written
// before the act, so a kill at any instant loses nothing that a later run, or
// `delete`, has to know.
package journal

import (
	"maps"
	"reflect"
	"sync"

	"github.com/sealer-seed/sealer/internal/record"
)

// Ownership says how much of a path is the installer's to remove.
type Ownership string

// The degrees of ownership.
const (
	// Whole is a file, or a directory with all that is in it.
	Whole Ownership = "whole"
	// Contents is what is inside a directory that was there, and empty, before.
	Contents Ownership = "contents"
	// IfEmpty is a directory made on the way to another path, which others may come to share.
	IfEmpty Ownership = "if-empty"
)

// Entries is the content of the journal.
type Entries struct {
	Owned map[string]Ownership `json:"owned,omitempty"`
	// Places says which directory was at each path whose Contents are ours.
	Places map[string]string `json:"places,omitempty"`
	// Listed holds the paths of the Clusterfile's files, which are not in Owned.
	Listed map[string]ListedFile `json:"listed,omitempty"`
	// Restarts holds the units and static pods whose files changed since they last started.
	Restarts map[string]bool `json:"restarts,omitempty"`
	// Outputs holds what kubeadm wrote, so it can be put back without the API.
	Outputs map[string]Output `json:"outputs,omitempty"`
	// Runtime is settled before the first program is installed.
	Runtime *Runtime `json:"runtime,omitempty"`
	// Images holds the references that were added to a containerd that is not ours.
	Images map[string]bool `json:"images,omitempty"`
	// KubeletStarted means that pods, links and packet rules may exist.
	KubeletStarted bool `json:"kubeletStarted,omitempty"`
	// EtcdHadData means that this host's member has run, so an empty disk is a loss, not a start.
	EtcdHadData bool `json:"etcdHadData,omitempty"`
	// EtcdJoining means that a first run may have taken data from its peers, who then count on it.
	EtcdJoining bool `json:"etcdJoining,omitempty"`
	// EtcdIncarnation is that of the member whose data the disk may hold.
	EtcdIncarnation uint64 `json:"etcdIncarnation,omitempty"`
	// Etcd is set with profile: cis.
	Etcd EtcdUser `json:"etcdUser,omitzero"`
	// RestartSerial is that of the last restart that the leader ordered.
	RestartSerial uint64 `json:"restartSerial,omitempty"`
	// Chore is the last whose command has ended, or whose component was restarted.
	Chore Chore `json:"chore,omitzero"`
	// AdvertisedLinks are those on which the kernel had learnt routes from routers before it forwarded IPv6.
	AdvertisedLinks []string `json:"advertisedLinks,omitempty"`
	// ProxyRemoved is the generation in which kube-proxy's rules were removed, if they were.
	ProxyRemoved uint64 `json:"proxyRemoved,omitempty"`
	// ProxyAwaited lasts from then until a new kube-proxy has written its own.
	ProxyAwaited bool `json:"proxyAwaited,omitempty"`
	// PodSubnet is the range of each family from which the running pods have their addresses.
	PodSubnet string `json:"podSubnet,omitempty"`
	// PodSettings are those with which the running pods were started.
	PodSettings string `json:"podSettings,omitempty"`
	// Renewal and KubeletRenewal are the last of the operator's requests that were carried out.
	Renewal        uint64 `json:"renewal,omitempty"`
	KubeletRenewal uint64 `json:"kubeletRenewal,omitempty"`
	// KubeletEpoch is the EtcdEpoch of the plan under which the kubelet last started.
	KubeletEpoch uint64 `json:"kubeletEpoch,omitempty"`
	// Scripts holds those that have succeeded.
	Scripts map[string]bool `json:"scripts,omitempty"`
	// APIServers are those to which the API proxy was last seen to lead.
	APIServers string `json:"apiServers,omitempty"`
	// Revocations is the digest of those that were last written.
	Revocations string `json:"revocations,omitempty"`
	// APINames are the extra names with which the API's certificate was made.
	APINames string `json:"apiNames,omitempty"`
	// AppliedGeneration and AppliedCore are those of the last whole plan that converged, and of its image.
	AppliedGeneration uint64 `json:"appliedGeneration,omitempty"`
	AppliedCore       string `json:"scriptedCore,omitempty"`
}

// Chore is the outcome of a reboot's command, or of a restart.
type Chore struct {
	ID      string `json:"id"`
	Failure string `json:"failure,omitempty"`
	Output  string `json:"output,omitempty"`
}

// ListedFile is a file of the Clusterfile's, as it was last written.
type ListedFile struct {
	// Replaced means that what is at the path is ours. Anything that was there before has been kept.
	Replaced bool `json:"replaced,omitempty"`
	// Readers are the components that name it, and ByDirectory means that one of them names its directory.
	Readers     []string `json:"readers,omitempty"`
	ByDirectory bool     `json:"byDirectory,omitempty"`
}

// Output is the files, by path, that were generated from the input with this digest.
type Output struct {
	Input string            `json:"input"`
	Files map[string]string `json:"files"`
}

// Runtime is the containerd that the host uses.
type Runtime struct {
	// Foreign means that it was there before, and is never configured, restarted or removed.
	Foreign      bool   `json:"foreign,omitempty"`
	Ctr          string `json:"ctr"`
	CgroupDriver string `json:"cgroupDriver"`
	CNIBinDir    string `json:"cniBinDir"`
	CNIConfDir   string `json:"cniConfDir"`
	Snapshotter  string `json:"snapshotter"`
	// SandboxImage is the pause image that a foreign containerd asks for.
	SandboxImage string `json:"sandboxImage,omitempty"`
}

// Journal is safe for concurrent use within one process.
type Journal struct {
	path    string
	mu      sync.Mutex
	entries Entries
}

// Open reads the journal at path; a missing file is an empty journal.
func Open(path string) (*Journal, error) {
	entries, _, err := record.Load[Entries](path)
	if err != nil {
		return nil, err
	}
	return &Journal{path: path, entries: entries.clone()}, nil
}

// Read returns the entries. Their maps are shared, and must not be changed.
func (j *Journal) Read() Entries {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries
}

// Write applies change to a copy, whose maps are not nil, and returns once any difference is on disk.
// Runtime, AdvertisedLinks and an Output are replaced whole, never changed in place.
func (j *Journal) Write(change func(*Entries)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	next := j.entries.clone()
	change(&next)
	if reflect.DeepEqual(next, j.entries) {
		return nil
	}
	if err := record.SaveWithCopy(j.path, next); err != nil {
		return err
	}
	j.entries = next
	return nil
}

func (e Entries) clone() Entries {
	e.Owned, e.Restarts, e.Outputs, e.Images = copyOf(e.Owned), copyOf(e.Restarts), copyOf(e.Outputs), copyOf(e.Images)
	e.Scripts, e.Places, e.Listed = copyOf(e.Scripts), copyOf(e.Places), copyOf(e.Listed)
	return e
}

func copyOf[V any](m map[string]V) map[string]V {
	copied := make(map[string]V, len(m))
	maps.Copy(copied, m)
	return copied
}
