package clusterfile

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/sealer-seed/sealer/plan"
)

// reach is what a file's hosts can be picked by.
type reach struct {
	labels    []labels.Set
	roles     map[string]bool
	addresses map[string]bool
	// unresolved means that some host's address is known only later.
	unresolved bool
}

func reachOf(f *File) reach {
	// A pool may be empty for now.
	r := reach{
		roles:     map[string]bool{string(plan.Master): true, string(plan.Worker): true, plan.FirstMaster: true},
		addresses: map[string]bool{},
	}
	r.unresolved = f.Provider != BareMetal
	for _, h := range slices.Concat(f.Hosts, slices.Collect(maps.Values(f.Overrides))) {
		_, err := netip.ParseAddr(h.Address)
		r.unresolved = r.unresolved || err != nil || f.Network.NodeCIDR.IsValid()
		r.addresses[h.Address], r.addresses[h.InternalAddress.String()] = true, true
		r.labels = append(r.labels, h.Labels)
		for key := range h.Labels {
			if role, ok := strings.CutPrefix(key, plan.RoleLabel); ok {
				r.roles[role] = true
			}
		}
	}
	r.roles["control-plane"], r.labels = true, append(r.labels, nil)
	return r
}

// misses reports whether a script is sure to run on none of the hosts. One that cleans may be meant for a host that has left the file.
func (r reach) misses(script plan.Script) bool {
	hosts := script.Hosts
	cleans := slices.ContainsFunc(script.Actions, func(a string) bool { return plan.ScriptActions[a].Step == plan.StoreCleanScripts })
	// The installer adds labels of these names.
	ownLabels := strings.Contains(hosts.Labels, "kubernetes.io/") || strings.Contains(hosts.Labels, "role")
	byLabel, err := labels.Parse(hosts.Labels)
	switch {
	case cleans, ownLabels, err != nil, len(hosts.Roles)+len(hosts.Addresses)+len(hosts.Labels) == 0:
		return false
	case hosts.Labels != "" && slices.ContainsFunc(r.labels, func(set labels.Set) bool { return byLabel.Matches(set) }):
		return false
	}
	return !slices.ContainsFunc(hosts.Roles, func(role string) bool { return r.roles[role] }) &&
		!slices.ContainsFunc(hosts.Addresses, func(address string) bool { return r.unresolved || r.addresses[address] })
}
