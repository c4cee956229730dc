package seeding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

// askFirst stands between a stale file and the hosts, addons and protections that it lacks.
func (s *Session) askFirst(p proposal, options ApplyOptions, surplus []*target) error {
	removals, losses := strings.Join(p.removals(), ", "), p.losses(options.restore)
	if !options.Prune && (removals != "" || len(losses) > 0) {
		var reasons []string
		if removals != "" {
			reasons = append(reasons, "no longer has "+removals+" in that role")
		}
		if len(losses) > 0 {
			reasons = append(reasons, "would "+strings.Join(losses, "; "))
		}
		return InputError{fmt.Errorf("the Clusterfile %s, and nothing was changed; "+
			"add --prune if that is meant, or see `sealer-seed get` for the cluster's own file", strings.Join(reasons, ", and "))}
	}
	var questions []string
	if removals != "" && !options.hostsConfirmed {
		questions = append(questions, "drain "+removals+", and remove from there what that role put there")
		for _, h := range p.next.Hosts {
			if left := p.committed.spec.BackupsLeftOn(h); h.Removal != "" && left != "" {
				questions = append(questions, "on "+h.Address+" "+left)
			}
		}
	}
	if len(surplus) > 0 && options.Prune && !options.hostsConfirmed {
		questions = append(questions, "delete "+names(surplus)+" with all their data")
	}
	questions = append(questions, losses...)
	if len(p.next.Prune) > 0 && !slices.Equal(p.next.Prune, p.committed.spec.Prune) {
		questions = append(questions, "delete what addons have left behind: "+plan.NameSome(p.next.Prune))
	}
	if options.restore != nil && p.committed.installed() {
		questions = append(questions, options.restore.question())
	}
	if len(questions) == 0 {
		return nil
	}
	return options.Confirm(strings.Join(questions, ", and "))
}

// losses says what the proposal would delete or weaken, apart from hosts. restore may be nil.
func (p proposal) losses(restore *restoration) (acts []string) {
	was, next := p.committed.spec.Settings, p.next.Settings
	switch {
	// A restore deletes no object: what the file lacks stays as the backup has it.
	case restore != nil && p.committed.installed():
		return planner.Weakenings(was, next)
	case restore != nil:
		return planner.Weakenings(restore.State.Spec.Settings, next)
	case !p.committed.installed():
		return nil
	}
	acts = planner.Weakenings(was, next)
	if addons := planner.Uninstalled(was, next); len(addons) > 0 {
		acts = append(acts, "uninstall "+strings.Join(addons, ", "))
	}
	var deleted, kept []plan.Object
	for _, o := range manifest.Dropped(was.Manifests, next.Manifests) {
		if o.HoldsData() {
			kept = append(kept, o)
		} else {
			deleted = append(deleted, o)
		}
	}
	if len(deleted) > 0 {
		acts = append(acts, "delete "+plan.NameSome(deleted))
	}
	if len(kept) > 0 {
		acts = append(acts, "stop managing "+plan.NameSome(kept))
	}
	return acts
}

// lossLines ends a plan with every object that would go.
func (p proposal) lossLines() (lines []string) {
	if planner.SameAddons(p.committed.spec, p.next) {
		for _, o := range p.committed.status.Leftovers {
			lines = append(lines, "object: with --prune, delete the leftover "+o.String())
		}
	}
	if len(p.losses(nil)) == 0 {
		return lines
	}
	for _, o := range manifest.Dropped(p.committed.spec.Manifests, p.next.Manifests) {
		if o.HoldsData() {
			lines = append(lines, "object: keep the "+o.String()+", which holds data")
		} else {
			lines = append(lines, "object: delete the "+o.String()+", unless it was there before its manifest or moves to another addon")
		}
	}
	return append(lines, "An addon, an object or a protection is taken away, so apply needs --prune.")
}

// agreedLeftovers gives the next spec's Prune. An addon that changes may take leftovers back, so no agreement outlasts that, or a restore.
func (p proposal) agreedLeftovers(options ApplyOptions) []plan.Object {
	switch {
	case options.restore != nil || !planner.SameAddons(p.committed.spec, p.next):
		return nil
	case options.Prune && len(p.committed.status.Leftovers) > 0:
		return p.committed.status.Leftovers
	}
	return p.committed.spec.Prune
}
