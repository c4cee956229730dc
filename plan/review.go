package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Review is what a new spec would do to a cluster.
type Review struct {
	// Cluster lists the changed settings.
	Cluster []string
	// Hosts has an entry for every host of the new spec.
	Hosts []HostReview
}

// HostReview is what a new spec would do to one host.
type HostReview struct {
	Address  string
	NodeName string
	Role     Role
	Changes  []string
}

// Lines says what changes, a line for each setting and for each host that is touched.
func (r Review) Lines() []string {
	var lines []string
	for _, change := range r.Cluster {
		lines = append(lines, "cluster: "+change)
	}
	for _, h := range r.Hosts {
		if len(h.Changes) > 0 {
			lines = append(lines, fmt.Sprintf("%s (%s %s): %s", h.Address, h.Role, h.NodeName, strings.Join(h.Changes, ", ")))
		}
	}
	return lines
}

// Same reports whether committing the other spec would change nothing.
func (s Spec) Same(o Spec) bool { return sameJSON(s, o) }

// ReviewSpec compares the committed spec, which is empty before the first apply,
// with the next. Its error lists every change that is refused.
func ReviewSpec(committed, next Spec) (Review, error) {
	if err := errors.Join(append(conflicts(next), refusals(committed, next)...)...); err != nil {
		return Review{}, err
	}
	review := Review{Cluster: changedSettings(committed, next)}
	members, moreMasters := map[string]Host{}, len(committed.Masters()) != len(next.Masters())
	for _, h := range committed.Hosts {
		members[h.ID] = h
	}
	for _, h := range next.Hosts {
		review.Hosts = append(review.Hosts, reviewHost(committed, next, h, members, moreMasters))
	}
	return review, nil
}

// conflicts finds what is wrong with a spec in itself, once its hosts are resolved.
func conflicts(s Spec) []error {
	var found []error
	if len(s.Masters()) == 0 {
		found = append(found, errors.New("the spec has no master"))
	}
	seen := map[string]Host{}
	for _, h := range s.Hosts {
		for _, key := range [][2]string{
			{"agent ID " + h.ID, "list each host once; on a cloned disk, remove " + AgentDir},
			{"address " + h.IP.String(), "list each host once, or set hostOverrides[].internalAddress"},
			{"node name " + h.NodeName, "rename a host, or set hostOverrides[].nodeName"},
		} {
			if twin, ok := seen[key[0]]; ok {
				found = append(found, fmt.Errorf("%s and %s have the same %s; %s", twin.Address, h.Address, key[0], key[1]))
				break
			}
			seen[key[0]] = h
		}
		if s.Network.PodCIDR.Contains(h.IP) || s.Network.SvcCIDR.Contains(h.IP) {
			found = append(found, fmt.Errorf("%s has the address %s, inside podCIDR or svcCIDR; choose other ranges", h.Address, h.IP))
		}
	}
	return found
}

func refusals(committed, next Spec) []error {
	if len(committed.Hosts) == 0 {
		return nil
	}
	var refused []error
	fixed := func(what string, before, after any) {
		if !sameJSON(before, after) {
			refused = append(refused, fmt.Errorf("%s cannot change from %s to %s; put it back, or delete the cluster first", what, encode(before), encode(after)))
		}
	}
	fixed("metadata.name", committed.Name, next.Name)
	fixed("dataRoot", committed.DataRoot.Dir(), next.DataRoot.Dir())
	fixed("the agent", committed.Agents, next.Agents)
	if !committed.StageOnly {
		fixed("the image", committed.Image.Digest, next.Image.Digest)
		fixed("network.podCIDR", committed.Network.PodCIDR, next.Network.PodCIDR)
		fixed("network.svcCIDR", committed.Network.SvcCIDR, next.Network.SvcCIDR)
		fixed("network.plugin", committed.Network.Plugin, next.Network.Plugin)
		fixed("network.mtu", committed.Network.MTU, next.Network.MTU)
		fixed("network.proxyMode", committed.Network.ProxyMode, next.Network.ProxyMode)
		if next.StageOnly {
			refused = append(refused, errors.New("the cluster is already installed, so there is nothing to stage; leave out --until"))
		}
	}
	successors := map[string]Host{}
	for _, h := range slices.Backward(next.Hosts) {
		successors[h.ID], successors[h.Replaces] = h, h
	}
	for _, before := range committed.Hosts {
		after, listed := successors[before.ID]
		if !listed {
			refused = append(refused, fmt.Errorf("%s (%s) is in the cluster, but no host of the Clusterfile has its agent; "+
				"list it again, as this release does not remove hosts, or, if it was re-imaged, add --replace %[1]s", before.Address, before.NodeName))
			continue
		}
		fixed("the role of "+after.Address, before.Role, after.Role)
		fixed("the internal address of "+after.Address, before.IP, after.IP)
		fixed("the node name of "+after.Address, before.NodeName, after.NodeName)
	}
	return refused
}

func changedSettings(committed, next Spec) []string {
	changes := []string{}
	if len(committed.Hosts) == 0 {
		return append(changes, fmt.Sprintf("found the cluster %s from %s", next.Name, next.Image.Reference))
	}
	note := func(what string, before, after any) {
		if !sameJSON(before, after) {
			changes = append(changes, fmt.Sprintf("%s: %s -> %s", what, encode(before), encode(after)))
		}
	}
	note("image", committed.Image.Reference, next.Image.Reference)
	note("image digest", committed.Image.Digest, next.Image.Digest)
	note("network", committed.Network, next.Network)
	note("certSANS", strings.Join(committed.CertSANs, ","), strings.Join(next.CertSANs, ","))
	note("controlPlaneEndpoint", committed.ControlPlaneEndpoint, next.ControlPlaneEndpoint)
	note("masters.schedulable", committed.MastersSchedulable, next.MastersSchedulable)
	note("management.autoRepair", !committed.ReportOnly, !next.ReportOnly)
	return changes
}

func reviewHost(committed, next Spec, h Host, members map[string]Host, moreMasters bool) HostReview {
	review := HostReview{Address: h.Address, NodeName: h.NodeName, Role: h.Role, Changes: []string{}}
	change := func(text string) { review.Changes = append(review.Changes, text) }
	before, member := members[h.ID]
	if _, retires := members[h.Replaces]; retires {
		change("retire its old agent")
	}
	if !member {
		change("place the agent")
	}
	if !member || committed.Image.Digest != next.Image.Digest {
		change("fetch the image")
	}
	switch {
	case next.StageOnly:
	case (!member || committed.StageOnly) && h.Role == Master:
		change("install the runtime, etcd and the control plane")
	case !member || committed.StageOnly:
		change("install the runtime and join")
	default:
		if before.Address != h.Address {
			change("record the new address, was " + before.Address)
		}
		was, is := committed.marksFor(before), next.marksFor(h)
		if !maps.Equal(was.Labels, is.Labels) {
			change("update labels")
		}
		if !slices.Equal(was.Taints, is.Taints) {
			change("update taints")
		}
		if moreMasters {
			change("add the new masters to the API proxy")
		}
		if h.Role == Master && !slices.Equal(committed.apiNames(before), next.apiNames(h)) {
			change("reissue the API's certificate, which kube-apiserver reloads")
		}
	}
	return review
}
