package plan

import (
	"maps"
	"regexp"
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

// Without gives the labels and taints of m that o lacks, or has with another value.
func (m LabelsAndTaints) Without(o LabelsAndTaints) LabelsAndTaints {
	rest := LabelsAndTaints{Labels: maps.Clone(m.Labels), Taints: lists.Without(m.Taints, o.Taints...)}
	maps.DeleteFunc(rest.Labels, func(key, value string) bool {
		held, ok := o.Labels[key]
		return ok && held == value
	})
	return rest
}

// Only gives the labels and taints whose Names pass a test.
func (m LabelsAndTaints) Only(test func(name string) bool) LabelsAndTaints {
	part := LabelsAndTaints{Labels: maps.Clone(m.Labels), Taints: lists.Filter(m.Taints, func(t Taint) bool { return test(taintName(t)) })}
	maps.DeleteFunc(part.Labels, func(key, _ string) bool { return !test(labelName(key)) })
	return part
}

// Names names each label and taint, without its value.
func (m LabelsAndTaints) Names() []string {
	return slices.Concat(lists.Map(slices.Sorted(maps.Keys(m.Labels)), labelName), lists.Map(m.Taints, taintName))
}

func labelName(key string) string { return "the label " + key }

func taintName(t Taint) string { return "the taint " + t.Key + ":" + t.Effect }

// startupTaint matches the keys that Cilium, Istio, CSI drivers, cloud controllers, autoscalers and the node readiness controller use.
var startupTaint = regexp.MustCompile(
	`(not-?ready|/uninitialized|/unregistered|/network-unavailable)$|^(startup-taint|ignore-taint)[./]|^readiness\.k8s\.io/`)

// ForStartup reports whether the taint is one that a Node registers with, and that a controller takes off once the Node is prepared.
func (t Taint) ForStartup() bool { return startupTaint.MatchString(t.Key) }

// Conflicts reports whether a Node can hold only one of the two taints.
func (t Taint) Conflicts(o Taint) bool { return t.Key == o.Key && t.Effect == o.Effect }
