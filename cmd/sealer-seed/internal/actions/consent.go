package actions

import (
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

// Confirm asks the operator to agree to an act. Its error ends the work.
type Confirm func(what string) error

// askFirst stands between a stale file and the hosts, addons and protections that it lacks.
func (p proposal) askFirst(options ApplyOptions) error {
	removals, losses := strings.Join(p.removals(), ", "), append(p.losses(options.restore), p.networkLosses(options.restore)...)
	if !options.Prune && (removals != "" || len(losses) > 0) {
		var reasons []string
		if removals != "" {
			reasons = append(reasons, "no longer has "+removals+" in that role")
		}
		if len(losses) > 0 {
			reasons = append(reasons, "would "+strings.Join(losses, "; "))
		}
		return badinput.Errorf("the Clusterfile %s, and nothing was changed; "+
			"add --prune if that is meant, or see `sealer-seed get` for the cluster's own file", strings.Join(reasons, ", and "))
	}
	var questions []string
	if removals != "" && !options.hostsConfirmed {
		questions = append(questions, "drain "+removals+", and remove from there what that role put there")
		for _, h := range p.next.Hosts {
			if left := p.committed.Spec.BackupsLeftOn(h); h.Removal != "" && left != "" {
				questions = append(questions, "on "+h.Address+" "+left)
			}
		}
	}
	if len(p.surplus) > 0 && options.Prune && !options.hostsConfirmed {
		questions = append(questions, "delete "+p.surplus.Names()+" with all their data")
	}
	if len(questions) > 0 {
		questions[len(questions)-1] += p.volumes.clause()
	}
	questions = append(questions, losses...)
	if len(p.next.Prune) > 0 && !slices.Equal(p.next.Prune, p.committed.Spec.Prune) {
		questions = append(questions, "delete what addons have left behind: "+plan.NameSome(p.next.Prune))
	}
	if options.restore != nil && p.committed.Installed() {
		questions = append(questions, options.restore.question())
	}
	if len(questions) == 0 {
		return nil
	}
	return options.Confirm(strings.Join(questions, ", and "))
}

// askAboutConfigs stands between a mistyped path and the image's default that its Config was to replace.
// A file that the cluster's Configs already make was asked about before.
func (p proposal) askAboutConfigs(confirm Confirm) error {
	paths := slices.DeleteFunc(slices.Clone(p.madeByConfigs), func(path string) bool {
		return slices.ContainsFunc(p.committed.Spec.Configs, func(c plan.Config) bool { return c.Path == path })
	})
	if len(paths) == 0 {
		return nil
	}
	return confirm("write a Config to " + strings.Join(paths, ", ") + ", which replaces no file of the image")
}

// losses says what the proposal would delete or weaken, apart from hosts. restore may be nil.
func (p proposal) losses(restore *restoration) (acts []string) {
	was, next := p.committed.Spec.Settings, p.next.Settings
	switch {
	// A restore deletes no object: what the file lacks stays as the backup has it.
	case restore != nil && p.committed.Installed():
		return planner.Weakenings(was, next)
	case restore != nil:
		return planner.Weakenings(restore.State.Spec.Settings, next)
	case !p.committed.Installed():
		return nil
	}
	acts = planner.Weakenings(was, next)
	if addons := planner.Uninstalled(was, next); len(addons) > 0 {
		acts = append(acts, "uninstall "+strings.Join(addons, ", "))
	}
	if p.committed.Spec.Network.RunsKubeProxy() && !p.next.Network.RunsKubeProxy() {
		acts = append(acts, "uninstall kube-proxy, and leave Services to the pod network")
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
	if planner.SameAddons(p.committed.Spec, p.next) {
		for _, o := range p.committed.Status.Leftovers {
			lines = append(lines, "object: with --prune, delete the leftover "+o.String())
		}
	}
	if len(p.losses(nil))+len(p.networkLosses(nil)) == 0 {
		return lines
	}
	for _, o := range manifest.Dropped(p.committed.Spec.Manifests, p.next.Manifests) {
		if o.HoldsData() {
			lines = append(lines, "object: keep the "+o.String()+", which holds data")
		} else {
			lines = append(lines, "object: delete the "+o.String()+", unless it was there before its manifest or moves to another addon")
		}
	}
	lines = append(lines, p.lostAddressLines()...)
	return append(lines, "An addon, an object or a protection is taken away, so apply needs --prune.")
}

// agreedLeftovers gives the next spec's Prune. An addon that changes may take leftovers back, so no agreement outlasts that, or a restore.
func (p proposal) agreedLeftovers(options ApplyOptions) []plan.Object {
	switch {
	case options.restore != nil || !planner.SameAddons(p.committed.Spec, p.next):
		return nil
	case options.Prune && len(p.committed.Status.Leftovers) > 0:
		return p.committed.Status.Leftovers
	}
	return p.committed.Spec.Prune
}
