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

// Marks are the labels and taints that the installer keeps on a Node. Those that
// others set are left alone.
type Marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// Equal reports whether both hold the same labels and taints.
func (m Marks) Equal(o Marks) bool {
	return maps.Equal(m.Labels, o.Labels) && slices.Equal(m.Taints, o.Taints)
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
