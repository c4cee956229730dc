package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

const (
	controlPlaneRole = plan.RoleLabel + "control-plane"
	// masterRole is the only one that manifests for Kubernetes before 1.24 know.
	masterRole = plan.RoleLabel + "master"
)

// markTasks carries the spec's marks to the Nodes and, as a repair, puts back those that were changed there.
func (r *rollout) markTasks() (tasks []Task) {
	for _, h := range r.Spec.Hosts {
		node, registered := r.o.Nodes[h.NodeName]
		if !registered || h.Leaves() || r.paused(h) {
			continue
		}
		if marks := marksFor(r.Spec, h); !marks.Equal(r.Marked[h.ID]) || !r.Spec.ReportOnly && !node.Marks.Includes(marks) {
			tasks = append(tasks, Task{Kind: plan.MarkNode, Host: h, Marks: marks})
		}
	}
	return tasks
}

func marksFor(s plan.Spec, h plan.Host) plan.Marks {
	m := plan.Marks{Labels: h.Labels, Taints: h.Taints}
	if h.Role != plan.Master {
		return m
	}
	m.Labels = values.With(m.Labels, controlPlaneRole, "")
	reserved := plan.Taint{Key: controlPlaneRole, Effect: "NoSchedule"}
	if s.Image.Before("1.24") {
		m.Labels[masterRole], reserved.Key = "", masterRole
	}
	if s.MastersSchedulable {
		return m
	}
	m.Labels["node.kubernetes.io/exclude-from-external-load-balancers"] = ""
	if !slices.ContainsFunc(m.Taints, reserved.SameSlot) {
		m.Taints = append(slices.Clone(m.Taints), reserved)
	}
	return m
}
