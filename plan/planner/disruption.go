package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// disruption is what it costs a host to go from one plan to another.
type disruption struct {
	needsSlot bool
	// acts says so in words, for the review. interrupts means that any of them stops something.
	acts       []string
	interrupts bool
	// drains means that the Node is cordoned and drained first.
	drains   bool
	upgrades bool
}

func disruptionOf(held, next plan.Plan) (d disruption) {
	if len(held.Steps) > 0 && held.Image.Core != next.Image.Core {
		acts := []string{"drain, and upgrade to " + next.Image.Reference}
		return disruption{needsSlot: true, acts: acts, interrupts: true, drains: true, upgrades: true}
	}
	for _, step := range next.Steps {
		before := inputWithoutSlot(held, next, step)
		if input, disruptive := step.Input.(plan.Disruptive); disruptive && !values.SameJSON(before, input) {
			cost := input.Disruption(before)
			d.needsSlot, d.acts = true, slices.Compact(append(d.acts, cost.Acts...))
			d.interrupts, d.drains = d.interrupts || !cost.Gentle, d.drains || cost.Drains
		}
	}
	return d
}

func isDisruptive(step plan.Step) bool {
	_, disruptive := step.Input.(plan.Disruptive)
	return disruptive
}

// holdBack takes out of the next plan all that needs a rollout slot.
func holdBack(held, next plan.Plan) plan.Plan {
	var steps []plan.Step
	for _, step := range next.Steps {
		if input := inputWithoutSlot(held, next, step); input != nil || step.Input == nil {
			step.Input = input
			steps = append(steps, step)
		}
	}
	next.Steps = steps
	return next
}

// inputWithoutSlot gives the input with which a step of the next plan may run while the host has no rollout slot.
// It is nil for a disruptive step that is new to an installed host.
func inputWithoutSlot(held, next plan.Plan, step plan.Step) any {
	if !isDisruptive(step) {
		return step.Input
	}
	before, ran := held.Step(step.Kind)
	installed := held.Host.Role == next.Host.Role && (held.Awaits == "" || held.Awaits == plan.BarrierSlot)
	if !ran && !installed {
		return step.Input
	}
	// The fields that are copied here change with no restart.
	switch input := before.Input.(type) {
	case plan.KubeletInput:
		input.Taints = step.Input.(plan.KubeletInput).Taints
		return input
	case plan.ControlPlaneInput:
		wanted := step.Input.(plan.ControlPlaneInput)
		// The control plane of a new etcd member has never run.
		if input.Etcd.Incarnation != wanted.Etcd.Incarnation {
			return wanted
		}
		input.Etcd = wanted.Etcd
		return input
	}
	return before.Input
}
