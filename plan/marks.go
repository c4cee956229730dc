package plan

import (
	"maps"
	"slices"
)

const (
	controlPlaneRole = RoleLabel + "control-plane"
	// masterRole is the only one that manifests for Kubernetes before 1.24 know.
	masterRole = RoleLabel + "master"
)

// Marks are labels and taints. The installer keeps its own on each Node, and leaves those of others alone.
type Marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// Equal reports whether both hold the same labels and taints.
func (m Marks) Equal(o Marks) bool {
	return maps.Equal(m.Labels, o.Labels) && slices.Equal(m.Taints, o.Taints)
}

// SetMarks records what a MarkNode task has set. It is kept here and not on the Node, which its own host may edit.
type SetMarks struct {
	HostID string `json:"hostID"`
	Marks  Marks  `json:"marks"`
}

// includes reports whether m has every label and taint of part.
func (m Marks) includes(part Marks) bool {
	for key, value := range part.Labels {
		if held, ok := m.Labels[key]; !ok || held != value {
			return false
		}
	}
	return !slices.ContainsFunc(part.Taints, func(t Taint) bool { return !slices.Contains(m.Taints, t) })
}

// markTasks carries the spec's marks to the Nodes and, as a repair, puts back those that were changed there.
func (r *rollout) markTasks() (tasks []Task) {
	for _, h := range r.Spec.Hosts {
		node, registered := r.o.Nodes[h.NodeName]
		if !registered || h.leaves() || r.paused(h) {
			continue
		}
		if marks := r.Spec.marksFor(h); !marks.Equal(r.Marked[h.ID]) || !r.Spec.ReportOnly && !node.Marks.includes(marks) {
			tasks = append(tasks, Task{Kind: MarkNode, Host: h, Marks: marks})
		}
	}
	return tasks
}

func (s Spec) marksFor(h Host) Marks {
	m := Marks{Labels: h.Labels, Taints: h.Taints}
	if h.Role != Master {
		return m
	}
	m.Labels = with(m.Labels, controlPlaneRole, "")
	reserved := Taint{Key: controlPlaneRole, Effect: "NoSchedule"}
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

// SameSlot reports whether a Node can hold only one of the two taints.
func (t Taint) SameSlot(o Taint) bool { return t.Key == o.Key && t.Effect == o.Effect }
