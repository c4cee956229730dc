package planner

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

func picks(s plan.Spec, sel plan.Selector, h plan.Host) bool {
	own := labels.Set(values.With(labelsAndTaints(s, h).Labels, "kubernetes.io/hostname", h.NodeName))
	if h.Role == plan.Master {
		own[plan.RoleLabel+string(plan.Master)] = ""
	}
	// sealer's first releases wrote a role so.
	if !own.Has("role") {
		own["role"] = string(h.Role)
	}
	byLabel, err := labels.Parse(sel.Labels)
	return len(sel.Roles)+len(sel.Addresses)+len(sel.Labels) == 0 || (sel.Labels != "" && err == nil && byLabel.Matches(own)) ||
		slices.Contains(sel.Addresses, hostPart(h.Address)) || slices.Contains(sel.Addresses, h.IP.String()) ||
		slices.ContainsFunc(sel.Roles, func(role string) bool {
			return role == string(h.Role) || (role == plan.FirstMaster && h.First) || own.Has(plan.RoleLabel+role)
		})
}

// scriptsOf gives the input of each step that has scripts for a host.
func scriptsOf(s plan.Spec, h plan.Host) map[plan.StepKind]plan.ScriptsInput {
	inputs := map[plan.StepKind]plan.ScriptsInput{}
	for _, script := range s.ScriptsInOrder() {
		a, key := plan.ScriptActions[script.Action], script.Name+" at "+script.Action
		if !picks(s, script.Hosts, h) || whyNotFor(s, a, h) != "" {
			continue
		}
		if a.Growth {
			key = fmt.Sprint(key, " of generation ", lastGrowth(s))
		}
		inputs[a.Step] = plan.ScriptsInput{
			Dir:  plan.RootfsDir(s.Name),
			Env:  values.Merged(s.Variables(), h.Env, map[string]string{"HostIP": h.IP.String()}),
			Runs: append(inputs[a.Step].Runs, plan.ScriptRun{Key: key, Text: script.Text, Trigger: a.Trigger}),
		}
	}
	return inputs
}

// whyNotFor says why an action does not come to a host, if it does not.
func whyNotFor(s plan.Spec, a plan.Action, h plan.Host) string {
	switch {
	case a.InitialMembers && h.Joined > 0:
		return "it comes only to the hosts that the cluster began with"
	case a.Joiners && h.Joined == 0:
		return "it comes only to hosts that join later"
	case a.First && !h.First:
		return "it comes only to " + plan.FirstMaster
	case a.Growth && lastGrowth(s) == 0:
		return "it comes only when hosts are added"
	}
	return ""
}

func lastGrowth(s plan.Spec) (generation uint64) {
	for _, h := range s.Hosts {
		generation = max(generation, h.Joined)
	}
	return generation
}

// mayRunLastScripts latches for each host, once every addon is up and every command has run. What a command starts may need these scripts.
func (s cluster) mayRunLastScripts(h plan.Host) bool {
	_, latched := s.Plans[h.ID].Step(plan.RunLastScripts)
	return latched || !slices.ContainsFunc(s.allAddons(), func(a Addon) bool {
		record := s.Addons[a.Name]
		return record.Digest != a.Digest || (!record.Up() && a.Kind != CommandAddon && s.Spec.Network.Plugin != plan.PluginNone)
	})
}

// hostsReadyForCommands reports whether every host that answers is installed, with the scripts that come before commands.
func (r *view) hostsReadyForCommands() bool {
	return !slices.ContainsFunc(r.Spec.Hosts, func(h plan.Host) bool {
		report := r.o.report(h.ID)
		_, scripted := r.Plans[h.ID].Step(plan.RunNodeScripts)
		behind := (report.AppliedGeneration == 0 && report.Failure == nil) || (scripted && !r.o.finished(h.ID, plan.RunNodeScripts))
		return behind && !h.Leaves() && !r.o.unreachable(h.ID)
	})
}

// scriptActs says what a change of scripts does on a member.
func scriptActs(committed, next plan.Spec, before, h plan.Host) (acts []string) {
	had, has := scriptsOf(committed, before), scriptsOf(next, h)
	for _, kind := range []plan.StepKind{plan.RunNodeScripts, plan.RunLastScripts} {
		for _, run := range has[kind].Runs {
			known := slices.ContainsFunc(had[kind].Runs, func(r plan.ScriptRun) bool { return r.Key == run.Key })
			if (run.Trigger == plan.AfterUpgrade && committed.Image.Core != next.Image.Core) || (run.Trigger == "" && !known) {
				acts = append(acts, "run the script "+run.Key)
			}
		}
	}
	return acts
}

// newScripts says where each script runs that is new, or has a new action or selector.
func newScripts(committed, next plan.Spec) (lines []string) {
	had := slices.Concat(committed.Scripts, committed.Rendered.Scripts)
	for _, script := range slices.Concat(next.Scripts, next.Rendered.Scripts) {
		for _, name := range script.Actions {
			if !slices.ContainsFunc(had, func(o plan.Script) bool {
				return o.Name == script.Name && slices.Contains(o.Actions, name) && values.SameJSON(o.Hosts, script.Hosts)
			}) {
				lines = append(
					lines,
					fmt.Sprintf("the script %s at %s runs on %s", script.Name, name, scriptReach(committed, next, script.Hosts, plan.ScriptActions[name])),
				)
			}
		}
	}
	return lines
}

var triggerTexts = map[plan.Trigger]string{
	plan.AfterUpgrade: ", after each upgrade",
	plan.BeforeClean:  ", when each is cleared", plan.AfterClean: ", when each is cleared",
	plan.BeforeDelete: ", when the cluster is deleted", plan.AfterDelete: ", when the cluster is deleted",
}

func scriptReach(committed, next plan.Spec, selector plan.Selector, a plan.Action) string {
	var addresses []string
	members, why := committed.HostsByID(), "none matches its selector"
	for _, h := range next.Hosts {
		_, member := members[h.ID]
		reason := whyNotFor(next, a, h)
		if !picks(next, selector, h) {
			continue
		}
		switch {
		case reason != "":
			why = reason
		case a.Trigger == plan.BeforeInstall && member && !committed.StageOnly:
			why = "it comes only before a host is installed"
		default:
			addresses = append(addresses, h.Address)
		}
	}
	if len(addresses) == 0 {
		return "no host: " + why
	}
	return plan.NameSome(addresses) + triggerTexts[a.Trigger]
}

// templatesInScripts finds new scripts that would run once, as root, with {{ .NAME }} where a variable's value was meant.
func templatesInScripts(committed, next plan.Spec) (found []error) {
	for _, script := range next.Scripts {
		if slices.ContainsFunc(
			committed.Scripts,
			func(before plan.Script) bool { return before.Name == script.Name && before.Text == script.Text },
		) {
			continue
		}
		for _, match := range plan.TemplateVariable.FindAllStringSubmatch(script.Text, -1) {
			if isVariable(next, match[1]) {
				found = append(
					found,
					fmt.Errorf(`the plugin %s is not a template, since a value would become code; write "$%s" for %s`, script.Name, match[1], match[0]),
				)
				break
			}
		}
	}
	return found
}

func isVariable(s plan.Spec, name string) bool {
	_, shared := s.Variables()[name]
	return shared || name == "HostIP" || slices.ContainsFunc(s.Hosts, func(h plan.Host) bool {
		_, own := h.Env[name]
		return own
	})
}
