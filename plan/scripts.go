package plan

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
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
	// FirstMaster is sealer's name for the master that the first Clusterfile listed first.
	FirstMaster = "master0"
	// RoleLabel starts the label that gives a Node a role.
	RoleLabel = "node-role.kubernetes.io/"
)

// Trigger says what, beyond its place in a plan, makes a script due.
type Trigger string

// The triggers. A script with none runs as soon as its step is reached.
const (
	// BeforeInstall is past once the host has had a kubelet.
	BeforeInstall Trigger = "before-install"
	// AfterUpgrade is due while the host has yet to converge on a new image, so its step must never be held back.
	AfterUpgrade Trigger = "after-upgrade"
	// These are kept on the host, for when it is cleared. The last two are only for the end of the whole cluster.
	BeforeClean  Trigger = "before-clean"
	AfterClean   Trigger = "after-clean"
	BeforeDelete Trigger = "before-delete"
	AfterDelete  Trigger = "after-delete"
)

// Action is when one of sealer's actions comes, and to whom.
type Action struct {
	Step    StepKind
	Trigger Trigger
	// InitialMembers and Joiners limit it to the hosts that came with the cluster, or later.
	InitialMembers, Joiners bool
	// First gives it to FirstMaster alone, and Growth does so each time that hosts are added.
	First, Growth bool
}

// ScriptActions is by the names that a Script's actions may have.
var ScriptActions = map[string]Action{
	"Originally":      {Step: RunFirstScripts, Trigger: BeforeInstall},
	"pre-install":     {Step: RunFirstScripts, Trigger: BeforeInstall, First: true},
	"pre-init-host":   {Step: RunFirstScripts, Trigger: BeforeInstall},
	"PreInit":         {Step: RunInitScripts, Trigger: BeforeInstall, InitialMembers: true},
	"PreJoin":         {Step: RunInitScripts, Trigger: BeforeInstall, Joiners: true},
	"post-init-host":  {Step: RunNodeScripts},
	"PreGuest":        {Step: RunNodeScripts},
	"pre-scaleup":     {Step: RunNodeScripts, First: true, Growth: true},
	"PostInstall":     {Step: RunLastScripts, InitialMembers: true},
	"PostJoin":        {Step: RunLastScripts, Joiners: true},
	"post-install":    {Step: RunLastScripts, First: true},
	"post-scaleup":    {Step: RunLastScripts, First: true, Growth: true},
	"upgrade-host":    {Step: RunNodeScripts, Trigger: AfterUpgrade},
	"upgrade":         {Step: RunNodeScripts, Trigger: AfterUpgrade, First: true},
	"PreClean":        {Step: StoreCleanScripts, Trigger: BeforeClean},
	"pre-clean-host":  {Step: StoreCleanScripts, Trigger: BeforeClean},
	"PostClean":       {Step: StoreCleanScripts, Trigger: AfterClean},
	"post-clean-host": {Step: StoreCleanScripts, Trigger: AfterClean},
	"pre-uninstall":   {Step: StoreCleanScripts, Trigger: BeforeDelete, First: true},
	"post-uninstall":  {Step: StoreCleanScripts, Trigger: AfterDelete, First: true},
}

// Actions lists the names that a Script's actions may have.
func Actions() []string { return slices.Sorted(maps.Keys(ScriptActions)) }

// ForFirstMaster reports whether an action comes to FirstMaster alone.
func ForFirstMaster(name string) bool { return ScriptActions[name].First }

// ScriptAt is one script at one of its actions.
type ScriptAt struct {
	Script
	Action string
}

// hooks are the actions of sealer 0.9 and later. Those that share a step are in the order in which they come.
var hooks = []string{
	"pre-install", "pre-init-host", "post-init-host", "pre-scaleup", "upgrade-host", "upgrade", "post-install", "post-scaleup",
	"pre-uninstall", "pre-clean-host", "post-clean-host", "post-uninstall",
}

// madeUpName matches what the installer adds to a plugin's name: its file in the image, or a name for one that has none.
var madeUpName = regexp.MustCompile(`^(plugins/[^:]*:)?(SHELL(-\d+)?$)?`)

// ScriptsInOrder lists the Clusterfile's scripts and the image's, as sealer ran them. Those of the earlier
// actions keep the order of their files. Those of hooks follow, by action and then by name.
func (s Spec) ScriptsInOrder() (all []ScriptAt) {
	for _, script := range slices.Concat(s.Scripts, s.Rendered.Scripts) {
		for _, action := range script.Actions {
			all = append(all, ScriptAt{script, action})
		}
	}
	slices.SortStableFunc(all, func(a, b ScriptAt) int {
		first, second := slices.Index(hooks, a.Action), slices.Index(hooks, b.Action)
		if first != second || first < 0 {
			return cmp.Compare(first, second)
		}
		return strings.Compare(madeUpName.ReplaceAllString(a.Name, ""), madeUpName.ReplaceAllString(b.Name, ""))
	})
	return all
}

// ScriptsInput is the input of the steps that run or keep scripts.
type ScriptsInput struct {
	Dir  string            `json:"dir"`
	Env  map[string]string `json:"env,omitempty"`
	Runs []ScriptRun       `json:"runs"`
}

// ScriptRun is one script at one action. Key names the two.
type ScriptRun struct {
	Key     string  `json:"key"`
	Text    string  `json:"text"`
	Trigger Trigger `json:"occasion,omitempty"`
}

// RootfsInput is the input of WriteRootfs: Files are written over those of the image.
type RootfsInput struct {
	Dir   string            `json:"dir"`
	Files map[string]string `json:"files,omitempty"`
}

// TemplateVariable matches {{ .NAME }}, and captures the name.
var TemplateVariable = regexp.MustCompile(`\{\{-?\s*\.([A-Za-z_]\w*)\s*-?\}\}`)
