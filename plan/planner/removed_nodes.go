package planner

import (
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

func (r *view) removedNodeTasks() []Task {
	if len(r.DroppedNodes) == 0 {
		return nil
	}
	removed := r.RemovedNodes()
	returned := slices.ContainsFunc(removed, func(name string) bool {
		_, registered := r.o.Nodes[name]
		return registered
	})
	if digest := values.DigestOf(r.Restored, removed, r.CanRefuseNodes()); returned || r.Done[plan.DeleteDroppedNodes] != digest {
		return []Task{{Kind: plan.DeleteDroppedNodes, Digest: digest}}
	}
	return nil
}

// warnOfUnknownNodes finds, among others, the Nodes of hosts that the first release removed while they were off.
func (r *view) warnOfUnknownNodes(status *plan.Status) {
	known := r.Spec.NodeNames()
	if unknown := slices.DeleteFunc(slices.Collect(maps.Keys(r.o.Nodes)), func(name string) bool { return known[name] }); len(unknown) > 0 {
		slices.Sort(unknown)
		status.Warnings = append(status.Warnings, "these Nodes belong to no host of the cluster, and may be given pods: "+plan.NameSome(unknown)+
			"; on a host that was removed, run `sealer-agent uninstall --cluster-id "+r.Stamp.ClusterID+"`, and then delete its Node")
	}
}
