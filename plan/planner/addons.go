package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// AddonKind says how an addon's objects are made.
type AddonKind int

// The kinds of addon.
const (
	// The cluster's own wait for no other.
	KubeProxyAddon AddonKind = iota + 1
	CoreDNSAddon
	LoadBalancerAddon
	VolumesAddon
	NodeLocalDNSAddon
	NetworkPolicyAddon
	RuntimeClassAddon

	// The operator's come one after another.
	CommandAddon
	ManifestAddon
	ChartAddon
	BuiltInAddon
)

// Addon is a set of objects that the spec asks for.
type Addon struct {
	Name string
	Kind AddonKind
	// Index is into the spec's manifests, charts or commands.
	Index int
	// Digest covers all that its objects are made from.
	Digest string
}

// ownAddons lists those that the spec turns on. One is made from spec.Agents too if the agent holds its manifest.
func (s cluster) ownAddons() (addons []Addon) {
	add := func(wanted bool, name string, kind AddonKind, madeFrom ...any) {
		if wanted {
			addons = append(addons, Addon{Name: name, Kind: kind, Digest: values.DigestOf(madeFrom...)})
		}
	}
	spec, classes := s.Spec, s.Spec.RuntimeClasses()
	core, dnsImage := s.AddonImage.Core, spec.Kubernetes.SystemImages.Or(s.AddonImage).CoreDNS
	add(spec.Network.RunsKubeProxy(), kubeProxyAddon, KubeProxyAddon,
		spec.Agents, core, s.ProxyFlags(), spec.Network.ProxyMode, spec.SharedKernel(), spec.ProxyFields())
	add(true, "CoreDNS", CoreDNSAddon, spec.Agents, core, dnsImage, s.Domains(), spec.DNS.Upstreams, spec.HostAliases)
	add(spec.LoadBalancer.On(), "loadBalancer", LoadBalancerAddon, spec.LoadBalancer)
	add(spec.Storage.Local.Enabled, volumesAddon, VolumesAddon, spec.Agents)
	add(spec.DNS.NodeLocal.IsValid(), "dns.nodeLocal", NodeLocalDNSAddon, spec.Agents, dnsImage, spec.DNS.NodeLocal)
	add(spec.Network.Policy, "network.policy", NetworkPolicyAddon, spec.Agents)
	add(len(classes) > 0, "RuntimeClasses", RuntimeClassAddon, classes)
	return addons
}

func (s cluster) allAddons() []Addon {
	return append(s.ownAddons(), s.withChecks(chosenAddons(s.Spec))...)
}

// chosenAddons lists the operator's, in the order in which they are applied.
func chosenAddons(s plan.Spec) (addons []Addon) {
	addons, inline := commandAddons(s), 0
	for i, m := range s.Manifests {
		if m.Source == "" {
			inline++
		}
		name := fsm.ManifestPrefix + cmp.Or(m.Origin(), fmt.Sprint("inline-", inline))
		addons = append(addons, Addon{Name: name, Kind: ManifestAddon, Index: i, Digest: values.DigestOf(m.Text)})
	}
	for i, c := range s.Charts {
		addons = append(
			addons,
			Addon{
				Name:   "chart " + c.Namespace + "/" + c.Name,
				Kind:   ChartAddon,
				Index:  i,
				Digest: values.DigestOf(c.Values, s.Image.Charts[c.Name]),
			},
		)
	}
	for _, name := range slices.Sorted(maps.Keys(s.BuiltIns)) {
		addons = append(addons, Addon{Name: name, Kind: BuiltInAddon, Digest: values.DigestOf(s.Agents, s.BuiltIns[name])})
	}
	return addons
}

// addonChange moves the addons to a new image, or forgets one that has left the spec.
func (r *view) addonChange() fsm.Change {
	if !r.APIOpen || r.Paused {
		return nil
	}
	if r.AddonImage.Digest != r.Spec.Image.Digest && r.imageIsEverywhere() {
		return fsm.SetAddonImage(r.Spec.Image.Digest)
	}
	wanted := r.allAddons()
	for _, name := range slices.Sorted(maps.Keys(r.Addons)) {
		// Pods use the hosts' caches until their hosts have been updated.
		inUse := name == "dns.nodeLocal" && (len(r.pending) > 0 || len(r.Slots) > 0)
		if !inUse && !slices.ContainsFunc(wanted, func(a Addon) bool { return a.Name == name }) {
			return r.forgetAddon(name)
		}
	}
	return nil
}

func (r *view) addonTasks() (tasks []Task) {
	if r.Paused {
		return nil
	}
	// With no pod network yet, nothing turns ready, and a later addon may be that network.
	networkless := r.Spec.Network.Plugin == plan.PluginNone &&
		!slices.ContainsFunc(r.Spec.Hosts, func(h plan.Host) bool { return r.o.Nodes[h.NodeName].Ready })
	chosen := r.withChecks(chosenAddons(r.Spec))
	var deferred []Task
	due := func(a Addon) bool {
		record := r.Addons[a.Name]
		if record.Digest != a.Digest && a.Kind == CommandAddon && !r.hostsReadyForCommands() {
			return true
		}
		switch {
		case record.Digest != a.Digest:
			task := Task{Kind: plan.ApplyAddon, Addon: a, Deferral: r.deferral(a, chosen, networkless)}
			if task.Deferral != "" && task.Deferral == record.Deferral {
				deferred = append(deferred, task)
				return false
			}
			tasks = append(tasks, task)
		case !record.Up() && !networkless && a.Kind != CommandAddon:
			tasks = append(tasks, Task{Kind: plan.AwaitAddon, Addon: a})
		default:
			return false
		}
		return true
	}
	for _, a := range r.ownAddons() {
		if _, begun := r.Addons[a.Name]; begun || a.Kind != CoreDNSAddon || r.dnsCanSpread() {
			due(a)
		}
	}
	// The leader uses its own copies of Helm, the charts and the image's files.
	_, hasFiles := r.Plans[r.o.Leader].Step(plan.WriteRootfs)
	current := r.o.report(r.o.Leader).Stamp == r.Plans[r.o.Leader].Stamp && (!hasFiles || r.o.finished(r.o.Leader, plan.WriteRootfs))
	if r.AddonImage.Digest != r.Spec.Image.Digest || !current || r.awaitsDefaultClass() {
		return tasks
	}
	through := !slices.ContainsFunc(chosen, due)
	// It may have been refused for a passing reason, and the chart may need it.
	tasks = append(tasks, deferred...)
	// An object may have moved to another addon, so none is deleted before all are in place. But a
	// leftover that the operator has named may be what keeps its successor from coming up.
	_, dns := r.Addons["CoreDNS"]
	if (through && len(tasks) == 0 && dns && len(r.Orphans) > 0) || len(plan.CommonObjects(r.prunable(), r.Spec.Prune)) > 0 {
		tasks = append(tasks, Task{Kind: plan.DeleteOrphans})
	}
	// A custom resource, and what a command starts, may need a later addon, so they hold none up.
	if i := slices.IndexFunc(chosen, func(a Addon) bool { return !r.Addons[a.Name].Ready }); through && !networkless && i >= 0 {
		tasks = append(tasks, Task{Kind: plan.AwaitAddon, Addon: chosen[i]})
	}
	return tasks
}

// deferral names the first chart that is not up, for a manifest that may need it. So that manifest is tried again after each chart.
func (r *view) deferral(a Addon, chosen []Addon, networkless bool) string {
	if a.Kind != ManifestAddon {
		return ""
	}
	for _, c := range chosen {
		record := r.Addons[c.Name]
		if c.Kind == ChartAddon && (record.Digest != c.Digest || (!record.Up() && !networkless)) {
			return values.DigestOf(a.Digest, c.Name, c.Digest)
		}
	}
	return ""
}

func commandAddons(s plan.Spec) (addons []Addon) {
	for i, c := range s.Commands() {
		digest := fsm.RanOnce
		if c.Repeatable() {
			digest = values.DigestOf(c.Env, s.Image.Rootfs, s.Rendered.Files)
		}
		addons = append(addons, Addon{Name: c.Name, Kind: CommandAddon, Index: i, Digest: digest})
	}
	return addons
}
