package plan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Script is one of sealer's SHELL plugins. A host runs it once for each action, and knows it by its name.
type Script struct {
	Name    string   `json:"name"`
	Actions []string `json:"actions"`
	Hosts   Selector `json:"hosts,omitzero"`
	Text    string   `json:"text"`
}

// Selector picks the hosts that any of its fields names. The zero Selector picks all.
type Selector struct {
	// Roles may also hold FirstMaster, and roles that are only labels.
	Roles     []string `json:"roles,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	Labels    string   `json:"labels,omitempty"`
}

const (
	// FirstMaster is sealer's name for the master that the founding Clusterfile listed first.
	FirstMaster = "master0"
	// RoleLabel starts the label that gives a Node a role.
	RoleLabel = "node-role.kubernetes.io/"
)

func (s Spec) picks(sel Selector, h Host) bool {
	own := labels.Set(with(s.marksFor(h).Labels, "kubernetes.io/hostname", h.NodeName))
	if h.Role == Master {
		own[RoleLabel+string(Master)] = ""
	}
	// sealer's first releases wrote a role so.
	if !own.Has("role") {
		own["role"] = string(h.Role)
	}
	byLabel, err := labels.Parse(sel.Labels)
	return len(sel.Roles)+len(sel.Addresses)+len(sel.Labels) == 0 || sel.Labels != "" && err == nil && byLabel.Matches(own) ||
		slices.Contains(sel.Addresses, hostPart(h.Address)) || slices.Contains(sel.Addresses, h.IP.String()) ||
		slices.ContainsFunc(sel.Roles, func(role string) bool {
			return role == string(h.Role) || role == FirstMaster && h.First || own.Has(RoleLabel+role)
		})
}

// Occasion says what, beyond its place in a plan, makes a script due.
type Occasion string

// The occasions. A script with none runs as soon as its step is reached.
const (
	// BeforeInstall is past once the host has had a kubelet.
	BeforeInstall Occasion = "before-install"
	// AfterUpgrade is due while the host has yet to converge on a new image, so its step must never be held back.
	AfterUpgrade Occasion = "after-upgrade"
	// These are kept on the host, for when it is cleared. The last two are only for the end of the whole cluster.
	BeforeClean  Occasion = "before-clean"
	AfterClean   Occasion = "after-clean"
	BeforeDelete Occasion = "before-delete"
	AfterDelete  Occasion = "after-delete"
)

// action is when one of sealer's actions comes, and to whom.
type action struct {
	step     StepKind
	occasion Occasion
	// founders and joiners limit it to the hosts that came with the cluster, or later.
	founders, joiners bool
	// first gives it to FirstMaster alone, and growth does so each time that hosts are added.
	first, growth bool
}

var scriptActions = map[string]action{
	"Originally":      {step: RunFirstScripts, occasion: BeforeInstall},
	"pre-install":     {step: RunFirstScripts, occasion: BeforeInstall, first: true},
	"pre-init-host":   {step: RunFirstScripts, occasion: BeforeInstall},
	"PreInit":         {step: RunInitScripts, occasion: BeforeInstall, founders: true},
	"PreJoin":         {step: RunInitScripts, occasion: BeforeInstall, joiners: true},
	"post-init-host":  {step: RunNodeScripts},
	"PreGuest":        {step: RunNodeScripts},
	"pre-scaleup":     {step: RunNodeScripts, first: true, growth: true},
	"PostInstall":     {step: RunLastScripts, founders: true},
	"PostJoin":        {step: RunLastScripts, joiners: true},
	"post-install":    {step: RunLastScripts, first: true},
	"post-scaleup":    {step: RunLastScripts, first: true, growth: true},
	"upgrade-host":    {step: RunNodeScripts, occasion: AfterUpgrade},
	"upgrade":         {step: RunNodeScripts, occasion: AfterUpgrade, first: true},
	"PreClean":        {step: KeepCleanScripts, occasion: BeforeClean},
	"pre-clean-host":  {step: KeepCleanScripts, occasion: BeforeClean},
	"PostClean":       {step: KeepCleanScripts, occasion: AfterClean},
	"post-clean-host": {step: KeepCleanScripts, occasion: AfterClean},
	"pre-uninstall":   {step: KeepCleanScripts, occasion: BeforeDelete, first: true},
	"post-uninstall":  {step: KeepCleanScripts, occasion: AfterDelete, first: true},
}

// Actions lists the names that a Script's actions may have.
func Actions() []string { return slices.Sorted(maps.Keys(scriptActions)) }

// ForFirstMaster reports whether an action comes to FirstMaster alone.
func ForFirstMaster(name string) bool { return scriptActions[name].first }

// ScriptsInput is the input of the steps that run or keep scripts.
type ScriptsInput struct {
	Dir  string            `json:"dir"`
	Env  map[string]string `json:"env,omitempty"`
	Runs []ScriptRun       `json:"runs"`
}

// ScriptRun is one script at one action. Key names the two.
type ScriptRun struct {
	Key      string   `json:"key"`
	Text     string   `json:"text"`
	Occasion Occasion `json:"occasion,omitempty"`
}

// RootfsInput is the input of WriteRootfs: Files are written over those of the image.
type RootfsInput struct {
	Dir   string            `json:"dir"`
	Files map[string]string `json:"files,omitempty"`
}

// scriptSteps gives a host's steps for scripts by their kinds. Each has one step or none.
func (s Spec) scriptSteps(h Host) map[StepKind][]Step {
	steps := map[StepKind][]Step{}
	for _, script := range slices.Concat(s.Scripts, s.Rendered.Scripts) {
		for _, name := range script.Actions {
			a, key := scriptActions[name], script.Name+" at "+name
			if !s.picks(script.Hosts, h) || s.whyNotFor(a, h) != "" {
				continue
			}
			if a.growth {
				key = fmt.Sprint(key, " of generation ", s.lastGrowth())
			}
			if steps[a.step] == nil {
				env := merged(s.Variables(), h.Env, map[string]string{"HostIP": h.IP.String()})
				steps[a.step] = []Step{{Kind: a.step, Scripts: &ScriptsInput{Dir: RootfsDir(s.Name), Env: env}}}
			}
			input := steps[a.step][0].Scripts
			input.Runs = append(input.Runs, ScriptRun{Key: key, Text: script.Text, Occasion: a.occasion})
		}
	}
	return steps
}

// whyNotFor says why an action does not come to a host, if it does not.
func (s Spec) whyNotFor(a action, h Host) string {
	switch {
	case a.founders && h.Joined > 0:
		return "it comes only to the hosts that founded the cluster"
	case a.joiners && h.Joined == 0:
		return "it comes only to hosts that join later"
	case a.first && !h.First:
		return "it comes only to " + FirstMaster
	case a.growth && s.lastGrowth() == 0:
		return "it comes only when hosts are added"
	}
	return ""
}

func (s Spec) lastGrowth() (generation uint64) {
	for _, h := range s.Hosts {
		generation = max(generation, h.Joined)
	}
	return generation
}

// rootfsSteps leaves the files to masters, which run the commands, and to hosts with scripts.
func (s Spec) rootfsSteps(h Host, hasScripts bool) []Step {
	if hasScripts || h.Role == Master && (s.RenderInput() != "" || len(s.Commands()) > 0) {
		return []Step{{Kind: WriteRootfs, Rootfs: &RootfsInput{Dir: RootfsDir(s.Name), Files: s.Rendered.Files}}}
	}
	return nil
}

// mayRunLastScripts latches for each host, once every addon is up and every command has run. What a command starts may need these scripts.
func (s State) mayRunLastScripts(h Host) bool {
	_, latched := s.Plans[h.ID].Step(RunLastScripts)
	return latched || !slices.ContainsFunc(s.allAddons(), func(a Addon) bool {
		record := s.Addons[a.Name]
		return record.Digest != a.Digest || !record.Ready && a.Kind != CommandAddon && s.Spec.Network.Plugin != PluginNone
	})
}

// hostsReadyForCommands reports whether every host that answers is installed, with the scripts that come before commands.
func (r *rollout) hostsReadyForCommands() bool {
	return !slices.ContainsFunc(r.Spec.Hosts, func(h Host) bool {
		report, _ := r.o.report(h.ID)
		_, scripted := r.Plans[h.ID].Step(RunNodeScripts)
		behind := report.AppliedGeneration == 0 && report.Failure == nil || scripted && !r.o.finished(h.ID, RunNodeScripts)
		return behind && !h.leaves() && !r.o.silent(h.ID)
	})
}

// scriptActs says what a change of scripts does on a member.
func scriptActs(committed, next Spec, before, h Host) (acts []string) {
	had, has := committed.scriptSteps(before), next.scriptSteps(h)
	for _, kind := range []StepKind{RunNodeScripts, RunLastScripts} {
		for _, step := range has[kind] {
			for _, run := range step.Scripts.Runs {
				known := len(had[kind]) > 0 && slices.ContainsFunc(had[kind][0].Scripts.Runs, func(r ScriptRun) bool { return r.Key == run.Key })
				if run.Occasion == AfterUpgrade && committed.Image.Core != next.Image.Core || run.Occasion == "" && !known {
					acts = append(acts, "run the script "+run.Key)
				}
			}
		}
	}
	return acts
}

// newScripts says where each script runs that is new, or has a new action or selector.
func newScripts(committed, next Spec) (lines []string) {
	had := slices.Concat(committed.Scripts, committed.Rendered.Scripts)
	for _, script := range slices.Concat(next.Scripts, next.Rendered.Scripts) {
		for _, name := range script.Actions {
			if !slices.ContainsFunc(had, func(o Script) bool {
				return o.Name == script.Name && slices.Contains(o.Actions, name) && sameJSON(o.Hosts, script.Hosts)
			}) {
				lines = append(lines, fmt.Sprintf("the script %s at %s runs on %s", script.Name, name, scriptReach(committed, next, script.Hosts, scriptActions[name])))
			}
		}
	}
	return lines
}

var occasionTexts = map[Occasion]string{
	AfterUpgrade: ", after each upgrade",
	BeforeClean:  ", when each is cleared", AfterClean: ", when each is cleared",
	BeforeDelete: ", when the cluster is deleted", AfterDelete: ", when the cluster is deleted",
}

func scriptReach(committed, next Spec, selector Selector, a action) string {
	var addresses []string
	members, why := committed.hostsByID(), "none matches its selector"
	for _, h := range next.Hosts {
		_, member := members[h.ID]
		switch reason := next.whyNotFor(a, h); {
		case !next.picks(selector, h):
		case reason != "":
			why = reason
		case a.occasion == BeforeInstall && member && !committed.StageOnly:
			why = "it comes only before a host is installed"
		default:
			addresses = append(addresses, h.Address)
		}
	}
	if len(addresses) == 0 {
		return "no host: " + why
	}
	return NameSome(addresses) + occasionTexts[a.occasion]
}
