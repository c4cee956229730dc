// Package clusterfile reads and validates a Clusterfile in any of sealer's dialects, and
// converts RKE's and GKE's files to one. It is pure: paths, environment variables and
// host names that a file mentions are returned as text for the caller to resolve.
package clusterfile

import (
	"net/netip"

	"github.com/sealer-seed/sealer/plan"
)

// Provider says where a cluster's hosts come from.
type Provider string

// The providers, under the names that a Clusterfile uses.
const (
	BareMetal Provider = "BAREMETAL"
	Container Provider = "CONTAINER"
	AliCloud  Provider = "ALI_CLOUD"
)

// File is a valid Clusterfile with its defaults filled in.
type File struct {
	Name string
	// Image is a reference or the path of an archive.
	Image    string
	Provider Provider
	// SSH is spec.ssh as written; each of Hosts carries its own merged copy.
	SSH                SSH
	Network            plan.Network
	CertSANs           []string
	Masters, Nodes     Pool
	MastersSchedulable bool
	// SchedulableAtInit means that only an InitConfiguration makes the masters schedulable, which says nothing of an installed cluster.
	SchedulableAtInit bool
	// Hosts lists masters, then nodes, in file order. It is empty when the
	// provider makes the hosts.
	Hosts []Host
	// Overrides has what pools and hostOverrides give the hosts that the provider makes, by their names: <cluster>-master-<n>,
	// <cluster>-node-<n> or <cluster>-<pool>-node-<n>. Address is that name, and neither SSH nor InternalAddress is set.
	Overrides map[string]Host
	DataRoot  plan.DataRoot
	// ControlPlaneEndpoint is host:port, or empty.
	ControlPlaneEndpoint string
	// AutoRepair is false when faults are only to be reported.
	AutoRepair bool
	// Settings lacks the texts of the files, URLs and secrets that it names.
	plan.Settings
	// RegistryPasswords has one for each of Registries.
	RegistryPasswords []Secret
	// S3Keys are those of Backup.S3.
	S3Keys S3Keys
	// OwnCA is spec.certificateAuthority.
	OwnCA OwnCA
	// Cloud is for AliCloud. Its provider fills in the login, and any region that is missing.
	Cloud plan.Cloud
	// PluginChosen is false when Network.Plugin is only the default, which gives way to an image's own network.
	PluginChosen bool
	// Snapshots are sealer's ETCD plugins.
	Snapshots []Snapshot
	// Warnings are things to tell the operator, in line order.
	Warnings []Problem
	// Objections are those of the warnings that are mistakes, unless the cluster already has what they concern.
	Objections []Problem
}

// Groups lists the masters, the nodes, and each of Pools that has a count, as names with no number.
func (f *File) Groups() []plan.InstanceName {
	groups := []plan.InstanceName{{Role: plan.Master}, {Role: plan.Worker}}
	for _, p := range f.Pools {
		if p.Count > 0 {
			groups = append(groups, plan.InstanceName{Role: plan.Worker, Pool: p.Name})
		}
	}
	return groups
}

// PoolOf gives the count and the size of a host's group. Both are zero for a pool that the file lacks.
func (f *File) PoolOf(host plan.InstanceName) Pool {
	switch {
	case host.Pool != "":
		p := f.PoolNamed(host.Pool)
		return Pool{p.Count, p.Shape}
	case host.Role == plan.Master:
		return f.Masters
	}
	return f.Nodes
}

// MadeHost gives what the file says of a host that the provider has made. In a cloud, its number may be beyond the count.
func (f *File) MadeHost(name plan.InstanceName) Host {
	name.Serial = 0
	if h, described := f.Overrides[name.In(f.Name)]; described {
		return h
	}
	pool := f.PoolNamed(name.Pool)
	return Host{Pool: pool.Name, Labels: pool.Labels, Taints: pool.Taints}
}

// Workers counts the nodes, and those that are made for Pools.
func (f *File) Workers() int {
	count := f.Nodes.Count
	for _, p := range f.Pools {
		count += p.Count
	}
	return count
}

// MostHosts counts all hosts, with as many nodes as autoscaling allows.
func (f *File) MostHosts() int {
	return f.Masters.Count + f.Workers() + max(0, f.Cloud.Scale.Max-f.Nodes.Count)
}

// Snapshot is a backup that the seed saves at a path when one of the actions comes.
type Snapshot struct {
	Actions []string
	Path    string
}

// Pool is the masters, the nodes, or the workers that are made for one of Pools. A size is zero when it was not given or
// the provider cannot honour it.
type Pool struct {
	// Count is the number of hosts, with any provider.
	Count int
	plan.Shape
}

// Host is one listed machine with its override applied.
type Host struct {
	// Address is an IP address or a name, without a port.
	Address string
	Role    plan.Role
	// SSH is spec.ssh, then the port of address:port, then the override, field by field.
	SSH SSH
	// InternalAddress, when valid, is where the other hosts reach this one.
	InternalAddress netip.Addr
	// NodeName is empty unless an override gives it.
	NodeName string
	Labels   map[string]string
	Taints   []plan.Taint
	Env      map[string]string
	// EnvFrom has the variables that Env lacks until the seed has read them.
	EnvFrom plan.EnvSources
	// Pool names the host's pool, whose labels and taints are among those above. Kubelet is the override's alone.
	Pool    string
	Kubelet plan.Kubelet
}

// SSH is how to log in to a host. What the file does not give stays zero, so
// that ~/.ssh/config can supply it.
type SSH struct {
	User                         string
	Port                         int
	Passwd, PKPasswd, SudoPasswd Secret
	// PK and Cert are paths as typed.
	PK, Cert string
	// Agent is nil when the file does not say whether to use ssh-agent.
	Agent   *bool
	Bastion *Bastion
}

// Bastion is a jump host.
type Bastion struct {
	// Address is an IP address or a name, without a port.
	Address string
	// SSH holds only what is written under bastion: nothing is inherited.
	SSH SSH
}

// String is the bastion's address. Without it, %s on a struct that points to a
// Bastion would print the fields raw, passwords included.
func (b Bastion) String() string { return endpoint{b.Address, b.SSH.Port}.String() }
