package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
)

// The built-in addons, under the names that a Clusterfile uses.
const (
	MetricsServer = "metricsServer"
	Ingress       = "ingress"
	Logging       = "logging"
)

// AddonImages gives the container image that each built-in addon needs in the cluster image.
var AddonImages = map[string]string{
	MetricsServer: "registry.k8s.io/metrics-server/metrics-server:v0.8.1",
	Ingress:       "docker.io/library/traefik:v3.7.1",
	Logging:       "docker.io/fluent/fluent-bit:4.0.3",
}

// Placement says where a built-in addon's pods run, and how they are replaced. The last two are in Kubernetes' own form.
type Placement struct {
	NodeSelector   map[string]string `json:"nodeSelector,omitempty"`
	Tolerations    json.RawMessage   `json:"tolerations,omitempty"`
	UpdateStrategy json.RawMessage   `json:"updateStrategy,omitempty"`
}

// Manifest is YAML to apply. Source is its path or URL as typed, and empty if it is inline.
type Manifest struct {
	Source string `json:"source,omitempty"`
	Text   string `json:"text"`
}

// Chart is a release of the cluster image's chart of that name. Values holds the texts of ValuesFiles.
type Chart struct {
	Name        string   `json:"name"`
	Namespace   string   `json:"namespace"`
	ValuesFiles []string `json:"valuesFiles,omitempty"`
	Values      []string `json:"values,omitempty"`
}

// AddonKind says how an addon's objects are made.
type AddonKind int

// The kinds of addon. The first three are the cluster's own, and wait for no other.
const (
	KubeProxyAddon AddonKind = iota + 1
	CoreDNSAddon
	NodeLocalDNSAddon
	ManifestAddon
	ChartAddon
	BuiltInAddon
	CommandAddon
)

// manifestPrefix starts the name of each manifest's addon.
const manifestPrefix = "manifest "

// Addon is a set of objects that the spec asks for.
type Addon struct {
	Name string
	Kind AddonKind
	// Index is into the spec's manifests, charts or commands.
	Index int
	// Digest covers all that its objects are made from.
	Digest string
}

// Domains lists the DNS domains in use. During a change, pods on some hosts still have the old one.
func (s State) Domains() []string {
	domains := []string{s.Spec.DNS.ClusterDomain()}
	for _, p := range s.Plans {
		if step, ok := p.Step(RefreshPods); ok && !slices.Contains(domains, step.Pods.Domain) {
			domains = append(domains, step.Pods.Domain)
		}
	}
	slices.Sort(domains)
	return domains
}

// ownAddons depend on the agent too, which holds their manifests.
func (s State) ownAddons() []Addon {
	spec, images := s.Spec, s.Spec.Kubernetes.SystemImages.Or(s.AddonImage)
	addons := []Addon{
		{Name: "kube-proxy", Kind: KubeProxyAddon, Digest: digestOf(spec.Agents, s.AddonImage.Core, s.ProxyFlags(), spec.Network.ProxyMode, spec.sharedKernel(), spec.Kubernetes.Kubeadm.Proxy)},
		{Name: "CoreDNS", Kind: CoreDNSAddon, Digest: digestOf(spec.Agents, s.AddonImage.Core, images.CoreDNS, s.Domains(), spec.DNS.Upstreams, spec.HostAliases)},
	}
	if spec.DNS.NodeLocal.IsValid() {
		addons = append(addons, Addon{Name: "dns.nodeLocal", Kind: NodeLocalDNSAddon, Digest: digestOf(spec.Agents, images.CoreDNS, spec.DNS.NodeLocal)})
	}
	return addons
}

// ProxyFlags gives kube-proxy's flags, if it has extra ones. It ignores most flags beside a configuration file, so it then runs with none.
func (s State) ProxyFlags() map[string]string {
	extra := s.Spec.Kubernetes.KubeProxy.Args
	if len(extra) == 0 {
		return nil
	}
	flags := map[string]string{"proxy-mode": s.Spec.Network.ProxyMode, "cluster-cidr": s.Spec.Network.PodCIDR.String()}
	if s.Spec.sharedKernel() {
		flags["conntrack-max-per-core"], flags["conntrack-tcp-timeout-established"], flags["conntrack-tcp-timeout-close-wait"] = "0", "0s", "0s"
	}
	maps.Copy(flags, extra)
	return flags
}

// Origin names a manifest. It is the source less a URL's login and query, either of which may be a secret.
func (m Manifest) Origin() string {
	u, err := url.Parse(m.Source)
	if err != nil || u.Host == "" {
		return m.Source
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

func (s State) allAddons() []Addon { return append(s.ownAddons(), s.Spec.chosenAddons()...) }

// chosenAddons lists the operator's, in the order in which they are applied.
func (s Spec) chosenAddons() (addons []Addon) {
	addons, inline := s.commandAddons(), 0
	for i, m := range s.Manifests {
		if m.Source == "" {
			inline++
		}
		name := manifestPrefix + cmp.Or(m.Origin(), fmt.Sprint("inline-", inline))
		addons = append(addons, Addon{Name: name, Kind: ManifestAddon, Index: i, Digest: digestOf(m.Text)})
	}
	for i, c := range s.Charts {
		addons = append(addons, Addon{Name: "chart " + c.Namespace + "/" + c.Name, Kind: ChartAddon, Index: i, Digest: digestOf(c.Values, s.Image.Charts[c.Name])})
	}
	for _, name := range slices.Sorted(maps.Keys(s.BuiltIns)) {
		addons = append(addons, Addon{Name: name, Kind: BuiltInAddon, Digest: digestOf(s.Agents, s.BuiltIns[name])})
	}
	return addons
}

// addonChange moves the addons to a new image, or forgets one that has left the spec.
func (r *rollout) addonChange() (Change, bool) {
	if !r.APIOpen || r.Paused {
		return Change{}, false
	}
	if r.AddonImage.Digest != r.Spec.Image.Digest && r.imageIsEverywhere() {
		return Change{SetAddonImage: r.Spec.Image.Digest}, true
	}
	wanted := r.allAddons()
	for _, name := range slices.Sorted(maps.Keys(r.Addons)) {
		// Pods use the hosts' caches until their hosts have had their turns.
		inUse := name == "dns.nodeLocal" && (len(r.pending) > 0 || len(r.Turns) > 0)
		if !inUse && !slices.ContainsFunc(wanted, func(a Addon) bool { return a.Name == name }) {
			return r.forgetAddon(name), true
		}
	}
	return Change{}, false
}

func (r *rollout) addonTasks() (tasks []Task) {
	if r.Paused {
		return nil
	}
	// With no pod network yet, nothing turns ready, and a later addon may be that network.
	networkless := r.Spec.Network.Plugin == PluginNone && !slices.ContainsFunc(r.Spec.Hosts, func(h Host) bool { return r.o.Nodes[h.NodeName].Ready })
	due := func(a Addon) bool {
		switch record := r.Addons[a.Name]; {
		case record.Digest != a.Digest && a.Kind == CommandAddon && !r.hostsReadyForCommands():
		case record.Digest != a.Digest:
			tasks = append(tasks, Task{Kind: ApplyAddon, Addon: a})
		case !record.Ready && !networkless && a.Kind != CommandAddon:
			tasks = append(tasks, Task{Kind: AwaitAddon, Addon: a})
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
	own, _ := r.o.report(r.o.Leader)
	_, hasFiles := r.Plans[r.o.Leader].Step(WriteRootfs)
	current := own.Stamp == r.Plans[r.o.Leader].Stamp && (!hasFiles || r.o.finished(r.o.Leader, WriteRootfs))
	if r.AddonImage.Digest != r.Spec.Image.Digest || !current {
		return tasks
	}
	chosen := r.Spec.chosenAddons()
	through := !slices.ContainsFunc(chosen, due)
	// An object may have moved to another addon, so none is deleted before all are in place. But a
	// leftover that the operator has named may be what keeps its successor from coming up.
	_, dns := r.Addons["CoreDNS"]
	if through && len(tasks) == 0 && dns && len(r.Orphans) > 0 || len(common(r.prunable(), r.Spec.Prune)) > 0 {
		tasks = append(tasks, Task{Kind: DeleteOrphans})
	}
	// What a command starts may need a later command, manifest or chart, so it holds none of them up.
	if i := slices.IndexFunc(chosen, func(a Addon) bool { return !r.Addons[a.Name].Ready }); through && !networkless && i >= 0 {
		tasks = append(tasks, Task{Kind: AwaitAddon, Addon: chosen[i]})
	}
	return tasks
}
