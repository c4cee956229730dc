package plan

import (
	"maps"
	"slices"
)

// Kubernetes cannot revoke a kubelet's certificate. So the leader remembers the names of the Nodes whose hosts
// have left, has the API refuse what their kubelets write, and deletes any of those Nodes that appears again.

// maxRemovedNodes is how many names are kept. The oldest is forgotten first.
const maxRemovedNodes = 1000

func (s State) withRemovedNode(name string) State {
	names := append(slices.DeleteFunc(slices.Clone(s.DroppedNodes), func(n string) bool { return n == name }), name)
	s.DroppedNodes = names[max(0, len(names)-maxRemovedNodes):]
	return s
}

// RemovedNodes leaves out the names that hosts have taken again.
func (s State) RemovedNodes() []string {
	inUse := s.Spec.nodeNames()
	return slices.DeleteFunc(slices.Clone(s.DroppedNodes), func(name string) bool { return inUse[name] })
}

func (s Spec) nodeNames() map[string]bool {
	names := make(map[string]bool, len(s.Hosts))
	for _, h := range s.Hosts {
		names[h.NodeName] = true
	}
	return names
}

// CanRefuseNodes reports whether every API server has ValidatingAdmissionPolicy.
func (s State) CanRefuseNodes() bool { return !s.AddonImage.Before("1.30") }

func (r *rollout) removedNodeTasks() []Task {
	if len(r.DroppedNodes) == 0 {
		return nil
	}
	removed := r.RemovedNodes()
	returned := slices.ContainsFunc(removed, func(name string) bool {
		_, registered := r.o.Nodes[name]
		return registered
	})
	if digest := digestOf(r.Restored, removed, r.CanRefuseNodes()); returned || r.Done[DeleteDroppedNodes] != digest {
		return []Task{{Kind: DeleteDroppedNodes, Digest: digest}}
	}
	return nil
}

// warnOfUnknownNodes finds, among others, the Nodes of hosts that the first release removed while they were off.
func (r *rollout) warnOfUnknownNodes(status *Status) {
	known := r.Spec.nodeNames()
	if unknown := slices.DeleteFunc(slices.Collect(maps.Keys(r.o.Nodes)), func(name string) bool { return known[name] }); len(unknown) > 0 {
		slices.Sort(unknown)
		status.Warnings = append(status.Warnings, "these Nodes belong to no host of the cluster, and may be given pods: "+NameSome(unknown)+
			"; on a host that was removed, run `sealer-agent uninstall --cluster-id "+r.Stamp.ClusterID+"`, and then delete its Node")
	}
}
