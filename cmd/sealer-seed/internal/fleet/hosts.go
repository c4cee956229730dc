package fleet

import (
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Hosts is some of a Clusterfile's hosts, in the provider's order. Its methods never change the list.
type Hosts []*Host

// Where gives the hosts for which keep is true.
func (hosts Hosts) Where(keep func(*Host) bool) Hosts { return lists.Filter(hosts, keep) }

// Without leaves some hosts out.
func (hosts Hosts) Without(others ...*Host) Hosts { return lists.Without(hosts, others...) }

// Masters gives those that the Clusterfile lists as masters, whether or not they are yet.
func (hosts Hosts) Masters() Hosts {
	return hosts.Where(func(h *Host) bool { return h.Role == plan.Master })
}

// Workers gives those that Masters leaves out.
func (hosts Hosts) Workers() Hosts { return hosts.Without(hosts.Masters()...) }

// Reachable gives those that the last probe left usable.
func (hosts Hosts) Reachable() Hosts { return hosts.Where((*Host).Reachable) }

// Enrolled gives those that belong to a cluster.
func (hosts Hosts) Enrolled() Hosts { return hosts.Where((*Host).Enrolled) }

// Surplus gives those that the provider has made beyond the Clusterfile's counts.
func (hosts Hosts) Surplus() Hosts { return hosts.Where(func(h *Host) bool { return h.Surplus }) }

// Public gives those that have a public address.
func (hosts Hosts) Public() Hosts {
	return hosts.Where(func(h *Host) bool { return h.PublicIP.IsValid() })
}

// WithID gives the host whose agent says that it has this ID, or nil.
func (hosts Hosts) WithID(id string) *Host {
	h, _ := lists.Find(hosts, func(h *Host) bool { return h.Info.AgentID == id })
	return h
}

// Named finds the host that a command's argument means.
func (hosts Hosts) Named(name string) (*Host, error) {
	found := hosts.Where(func(h *Host) bool { return h.Name == name || h.Address == name || h.NodeName == name })
	if len(found) != 1 {
		return nil, badinput.Errorf("%q does not name one host of the Clusterfile; they are %s", name, hosts.Names())
	}
	return found[0], nil
}

// NameList gives each host's name.
func (hosts Hosts) NameList() []string {
	return lists.Map(hosts, func(h *Host) string { return h.Name })
}

// Names lists the hosts for a message.
func (hosts Hosts) Names() string { return strings.Join(hosts.NameList(), ", ") }

// UnreachableError says why each host that is not Reachable is so. It is nil if all are.
func (hosts Hosts) UnreachableError() error {
	return hosts.Each(func(h *Host) error { return h.Unreachable })
}
