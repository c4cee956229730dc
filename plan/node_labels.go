package plan

import (
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan/lists"
)

// LabelsAndTaints are labels and taints. The installer keeps its own on each Node, and leaves those of others alone.
type LabelsAndTaints struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// Equal reports whether both hold the same labels and taints.
func (m LabelsAndTaints) Equal(o LabelsAndTaints) bool {
	return maps.Equal(m.Labels, o.Labels) && slices.Equal(m.Taints, o.Taints)
}

// Includes reports whether m has every label and taint of part.
func (m LabelsAndTaints) Includes(part LabelsAndTaints) bool {
	for key, value := range part.Labels {
		if held, ok := m.Labels[key]; !ok || held != value {
			return false
		}
	}
	return len(lists.Without(part.Taints, m.Taints...)) == 0
}

// Conflicts reports whether a Node can hold only one of the two taints.
func (t Taint) Conflicts(o Taint) bool { return t.Key == o.Key && t.Effect == o.Effect }
