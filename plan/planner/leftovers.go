package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// forgetAddon is the change for an addon that has left the spec.
func (s cluster) forgetAddon(name string) fsm.Change {
	change, commands := s.RecordAddon(name, fsm.AddonRecord{}), s.Spec.Commands()
	// A script that comes in its place may apply the same objects unseen, so they must not be offered for deletion.
	if s.Addons[name].OfCommand && slices.ContainsFunc(commandAddons(s.Spec), func(a Addon) bool {
		_, known := commands[a.Index].Targets()
		return !known && s.Addons[a.Name].Digest != a.Digest
	}) {
		change.Taken = s.Addons[name].Objects
	}
	return change
}

// prunable lists the leftovers, once every addon has had the chance to take its own back.
func (s cluster) prunable() []plan.Object {
	if len(s.Leftovers) == 0 || slices.ContainsFunc(s.allAddons(), func(a Addon) bool { return s.Addons[a.Name].Digest != a.Digest }) {
		return nil
	}
	return plan.ObjectsExcept(s.Leftovers, s.AddonObjects())
}

func (s cluster) reportLeftovers(status *plan.Status) {
	status.Leftovers = plan.ObjectsExcept(s.prunable(), s.Spec.Prune)
	if len(status.Leftovers) > 0 {
		status.Warnings = append(
			status.Warnings,
			"no addon has these any longer, and they stay until `sealer-seed apply --prune`: "+plan.NameSome(status.Leftovers),
		)
	}
}
