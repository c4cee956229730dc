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

// labelTasks carries the spec's labels and taints to the Nodes and, as a repair, puts back those that were changed there.
func (r *view) labelTasks() (tasks []Task) {
	for _, h := range r.Spec.Hosts {
		node, registered := r.o.Nodes[h.NodeName]
		if !registered || h.Leaves() || r.paused(h) {
			continue
		}
		wanted := labelsAndTaints(r.Spec, h)
		if !wanted.Equal(r.Labelled[h.ID]) || (!r.Spec.ReportOnly && !node.LabelsAndTaints.Includes(wanted)) {
			tasks = append(tasks, Task{Kind: plan.LabelNode, Host: h, LabelsAndTaints: wanted})
		}
	}
	return tasks
}

func labelsAndTaints(s plan.Spec, h plan.Host) plan.LabelsAndTaints {
	m := plan.LabelsAndTaints{Labels: s.LabelsOf(h), Taints: h.Taints}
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
	if !slices.ContainsFunc(m.Taints, reserved.Conflicts) {
		m.Taints = append(slices.Clone(m.Taints), reserved)
	}
	return m
}
