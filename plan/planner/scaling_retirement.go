package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// A worker that the leader retires is removed like any other, but its instance is deleted before its Node is.
// Deleting a Node frees the names of its pods, and a worker that is only cut off would go on running them beside their successors.

func (s cluster) awaitsDeletion(h plan.Host) bool {
	// An instance that was lost may have been made again under its name.
	successor := func(other plan.Host) bool { return other.ID != h.ID && other.Address == h.Address }
	return h.Retires && s.Spec.Cloud.RAMRole != "" && !s.Slots[h.ID].InstanceGone && !slices.ContainsFunc(s.Spec.Hosts, successor)
}

// InstancesToDelete lists the retiring workers whose removal waits for that.
func (k *Desired) InstancesToDelete(o Observed) (hosts []plan.Host) {
	r := newView(k, o)
	for _, h := range r.Spec.Hosts {
		if r.awaitsDeletion(h) && r.cleared(h) && !r.Paused {
			hosts = append(hosts, h)
		}
	}
	return hosts
}
