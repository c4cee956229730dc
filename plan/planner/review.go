package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Review is what a new spec would do to a cluster.
type Review struct {
	// Cluster lists the changed settings.
	Cluster []string
	// Fields are the changed fields, each of which has its line in Cluster.
	Fields []clusterfile.FieldChange
	// Hosts has an entry for every host of the new spec.
	Hosts []HostReview
	// Disrupts means that something on a host restarts or leaves.
	Disrupts bool
}

// HostReview is what a new spec would do to one host.
type HostReview struct {
	Address  string    `json:"address"`
	NodeName string    `json:"nodeName"`
	Role     plan.Role `json:"role"`
	Changes  []string  `json:"changes"`
}

// Lines says what changes, a line for each setting and for each host that is touched.
func (r Review) Lines() []string {
	var lines []string
	for _, change := range r.Cluster {
		lines = append(lines, "cluster: "+change)
	}
	for _, h := range r.Hosts {
		if len(h.Changes) > 0 {
			lines = append(lines, fmt.Sprintf("%s (%s %s): %s", h.Address, h.Role, h.NodeName, strings.Join(h.Changes, ", ")))
		}
	}
	return lines
}

// Summary is Lines with one line for all the hosts of a role that change alike.
func (r Review) Summary() []string {
	var changes []string
	hosts := map[string][]string{}
	for _, h := range r.Hosts {
		change := fmt.Sprintf(" (%s): %s", h.Role, strings.Join(h.Changes, ", "))
		hosts[change] = append(hosts[change], h.Address)
		if len(h.Changes) > 0 && len(hosts[change]) == 1 {
			changes = append(changes, change)
		}
	}
	lines := Review{Cluster: r.Cluster}.Lines()
	for _, change := range changes {
		lines = append(lines, plan.NameSome(hosts[change])+change)
	}
	return lines
}

// Running is the versions in a host's plan. Etcd is empty on a worker.
type Running struct{ Kubernetes, Etcd string }

// Versions gives them by agent ID.
func Versions(s fsm.State) map[string]Running {
	versions := map[string]Running{}
	for id, p := range s.Plans {
		versions[id] = running(p)
	}
	return versions
}

// AllRunning stands in for Versions in a restore, where only the backup's versions count.
func AllRunning(s, next plan.Spec) map[string]Running {
	versions := map[string]Running{}
	for _, h := range s.Hosts {
		versions[h.ID] = Running{next.Image.Kubernetes, next.EtcdVersion()}
	}
	return versions
}

// ReviewSpec compares the committed spec, which is empty before the first apply, with the next.
// running is as from Versions. Its error lists every change that is refused.
func ReviewSpec(committed, next plan.Spec, running map[string]Running) (Review, error) {
	if err := errors.Join(slices.Concat(conflicts(next), imageLacks(next), refusals(committed, next, running))...); err != nil {
		return Review{}, err
	}
	addonsAndScripts := slices.Concat(changedAddons(committed, next), newScripts(committed, next))
	fields := changedFields(committed, next)
	review := Review{Cluster: append(changedSettings(committed, next, fields), addonsAndScripts...), Fields: fields}
	members := committed.HostsByID()
	otherMasters := !slices.EqualFunc(committed.StayingMasters(), next.StayingMasters(), func(a, b plan.Host) bool { return a.IP == b.IP })
	for _, h := range next.Hosts {
		host := HostReview{Address: h.Address, NodeName: h.NodeName, Role: h.Role, Changes: []string{}}
		before, member := members[h.ID]
		if _, retires := members[h.Replaces]; retires {
			host.Changes = append(host.Changes, "retire its old agent")
		}
		switch {
		case h.Leaves():
			if before.Removal != h.Removal {
				host.Changes, review.Disrupts = append(host.Changes, removalActs[h.Removal]), true
				if left := committed.BackupsLeftOn(h); left != "" {
					host.Changes = append(host.Changes, left)
				}
			}
		case !member || committed.StageOnly:
			host.Changes = append(host.Changes, installActs(committed, next, h, member)...)
		default:
			restarts := disruptionOf(installedPlan(committed, before), installedPlan(next, h))
			host.Changes = slices.Concat(quietActs(committed, next, before, h, otherMasters), restarts.acts, scriptActs(committed, next, before, h))
			review.Disrupts = review.Disrupts || restarts.interrupts
		}
		review.Hosts = append(review.Hosts, host)
	}
	return review, nil
}

var removalActs = map[plan.Removal]string{
	plan.Removed: "drain, leave the cluster, and remove all that was installed",
	plan.Demoted: "drain, leave etcd and raft, and remove the control plane with its keys and its copy of etcd's data",
}

// installedPlan is a host's plan with every barrier open.
func installedPlan(s plan.Spec, h plan.Host) plan.Plan {
	voter := map[string]fsm.EtcdMember{h.ID: {Status: fsm.MemberVoter}}
	state := fsm.State{Spec: s, KubernetesCA: "any", EtcdClusterID: 1, APIOpen: true, EtcdMembers: voter, Checks: fsm.ChecksOf(s)}
	return cluster{state}.planFor(h, nil)
}

func installActs(committed, next plan.Spec, h plan.Host, member bool) (acts []string) {
	if !member {
		acts = append(acts, "place the agent")
	}
	if !member || committed.Image.Digest != next.Image.Digest {
		acts = append(acts, "fetch the image")
	}
	if next.StageOnly {
		return acts
	}
	if h.Role == plan.Master {
		return append(acts, "install the runtime, etcd and the control plane")
	}
	return append(acts, "install the runtime and join")
}

// quietActs lists the changes to a member that need no rollout slot.
func quietActs(committed, next plan.Spec, before, h plan.Host, otherMasters bool) (acts []string) {
	was, is := labelsAndTaints(committed, before), labelsAndTaints(next, h)
	for _, act := range []struct {
		due  bool
		text string
	}{
		{before.Leaves(), "stay after all"},
		{before.Role != h.Role, "become a master, with etcd and the control plane"},
		{before.Address != h.Address, "record the new address, was " + before.Address},
		{committed.Image.Digest != next.Image.Digest, "fetch the layers that changed"},
		{!maps.Equal(was.Labels, is.Labels), "update labels"},
		{!slices.Equal(was.Taints, is.Taints), "update taints"},
		{!maps.Equal(before.Env, h.Env), "update its variables"},
		{otherMasters, "update the API proxy"},
		{!values.SameJSON(committed.HostAliases, next.HostAliases), "update /etc/hosts"},
		{h.Facts.ForeignRuntime && !values.SameJSON([]any{committed.Proxy, committed.Registries}, []any{next.Proxy, next.Registries}), "leave its own containerd without the proxy and the registries"},
	} {
		if act.due {
			acts = append(acts, act.text)
		}
	}
	return append(acts, poolActs(committed, next, before, h)...)
}

// changedSettings has a line for each field, and then says what follows from them.
func changedSettings(committed, next plan.Spec, fields []clusterfile.FieldChange) []string {
	if len(committed.Hosts) == 0 {
		return []string{fmt.Sprintf("create the cluster %s from %s", next.Name, next.Image.Reference)}
	}
	changes := lists.Map(fields, clusterfile.FieldChange.String)
	hint := func(what string, before, after any) {
		if !values.SameJSON(before, after) {
			changes = append(changes, what)
		}
	}
	if len(fields) == 0 {
		hint("the settings are recorded in another order or form", declared(committed), declared(next))
	}
	hint(fmt.Sprintf("image digest: %q -> %q", committed.Image.Digest, next.Image.Digest), committed.Image.Digest, next.Image.Digest)
	if !committed.StageOnly {
		hint("take a backup before the first host is upgraded", committed.Image.Core, next.Image.Core)
	}
	hint("the agent changes", committed.Agents, next.Agents)
	changes = append(changes, changedHardening(committed, next)...)
	hint("rewrite every Secret", committed.Kubernetes.EncryptSecrets, next.Kubernetes.EncryptSecrets)
	changes = append(changes, changedChores(committed, next)...)
	changes = append(changes, changedStorage(committed, next)...)
	hint("alicloud, or the workers' size or number, changes", committed.Cloud, next.Cloud)
	changes = append(changes, changedTrust(committed.Trust, next.Trust)...)
	hint("plugins change; a host does not run a script again under the same name", committed.Scripts, next.Scripts)
	if agreed := plan.ObjectsExcept(next.Prune, committed.Prune); len(agreed) > 0 {
		changes = append(changes, "delete what addons have left behind: "+plan.NameSome(agreed))
	}
	changes = append(changes, changedChecks(committed, next)...)
	changes = append(changes, NetworkWeakenings(committed.Network, next.Network)...)
	return append(changes, Weakenings(committed.Settings, next.Settings)...)
}

func changedAddons(committed, next plan.Spec) (changes []string) {
	all := func(s plan.Spec) []Addon {
		return cluster{fsm.State{Spec: s, AddonImage: s.Image, Checks: fsm.ChecksOf(s)}}.allAddons()
	}
	before, removed := map[string]string{}, []string(nil)
	for _, a := range all(committed) {
		before[a.Name] = a.Digest
		if a.Kind != CommandAddon {
			removed = append(removed, a.Name)
		}
	}
	installed := len(committed.Hosts) > 0 && !committed.StageOnly
	for _, a := range all(next) {
		switch digest, had := before[a.Name]; {
		case a.Kind == CommandAddon && digest != a.Digest:
			changes = append(changes, "run the "+a.Name)
		case !had:
			changes = append(changes, "install "+a.Name)
		case installed && digest != a.Digest:
			changes = append(changes, "update "+a.Name+", and restart the pods that change")
		}
		removed = slices.DeleteFunc(removed, func(name string) bool { return name == a.Name })
	}
	for _, name := range slices.Sorted(slices.Values(removed)) {
		changes = append(changes, "remove "+name)
	}
	return changes
}

func running(p plan.Plan) Running {
	if p.Host.Role != plan.Master {
		return Running{Kubernetes: p.Image.Kubernetes}
	}
	return Running{p.Image.Kubernetes, p.EtcdVersion()}
}
