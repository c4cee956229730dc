package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	// mendMemory is how long something must stay as it was put back for its mends to be forgotten.
	mendMemory = time.Hour
	// maxDriftWarnings keeps the status small.
	maxDriftWarnings = 10
)

const keepsChangingBack obstacle = "it keeps changing back; stop what changes it, then run `sealer-seed resume` or `apply`"

// WatchedAddon is an addon, and whether its objects can be compared with it now.
type WatchedAddon struct {
	Addon
	Comparable bool
}

// WatchedAddons lists all addons in the order in which they are applied. An object that several declare is the last one's.
func WatchedAddons(state fsm.State, o Observed) []WatchedAddon {
	s := cluster{state}
	if !s.APIOpen {
		return nil
	}
	// During an upgrade, the leader's agent or kubeadm may not be the one that rendered the addon.
	leader, _ := s.Spec.Host(o.Leader)
	sameAgent := o.report(o.Leader).Agent == s.Spec.Agents[leader.Facts.Arch]
	sameKubeadm := s.Plans[o.Leader].Image.Core == s.AddonImage.Core
	return lists.Map(s.allAddons(), func(a Addon) WatchedAddon {
		applied := s.Addons[a.Name].Digest == a.Digest
		switch a.Kind {
		case CommandAddon:
			return WatchedAddon{a, false}
		case ManifestAddon, ChartAddon:
			return WatchedAddon{a, applied}
		case KubeProxyAddon, CoreDNSAddon:
			return WatchedAddon{a, applied && sameAgent && sameKubeadm}
		}
		return WatchedAddon{a, applied && sameAgent}
	})
}

// MendKey is an object's key in State.Mends.
func MendKey(o plan.Object) string { return o.Group + "/" + o.String() }

// MayMend reports whether the leader mends an object's drift by itself now.
func MayMend(s fsm.State, d plan.Drift) bool {
	return d.IsChange() && cluster{s}.obstacleToMend(d, MendKey(d.Object)) == noObstacle
}

func (s cluster) obstacleToMend(d plan.Drift, keys ...string) obstacle {
	return cmp.Or(
		require(d.Risk == "", obstacle(d.Risk+"; `sealer-seed apply` asks, and then mends it")),
		require(!s.Paused, repairsPaused),
		require(!s.Spec.ReportOnly, "management.autoRepair is false; `sealer-seed apply` mends it"),
		require(!slices.ContainsFunc(keys, s.GaveUp), keepsChangingBack),
		require(d.Object.Kind != "Pod" || !s.anyPassingSlot(), "a drain may have evicted it, so it waits for the rollout to end"),
	)
}

// StaleMends lists the keys of State.Mends that are to be forgotten. What the leader has given up on stays for as long as it differs.
func StaleMends(s fsm.State, o Observed) (stale []string) {
	if len(s.Mends) == 0 {
		return nil
	}
	differs := map[string]bool{}
	for _, d := range (cluster{s}).objectDrift(o) {
		differs[MendKey(d.Object)] = differs[MendKey(d.Object)] || d.IsChange()
	}
	for _, d := range NodeDrifts(s, o.Nodes) {
		for _, key := range d.MendKeys() {
			differs[key] = true
		}
	}
	for key, mend := range s.Mends {
		if o.Now.Sub(mend.Last).Abs() > mendMemory && (!differs[key] || !s.GaveUp(key)) {
			stale = append(stale, key)
		}
	}
	slices.Sort(stale)
	return stale
}

// objectDrift passes over what was found in an addon that has changed since.
func (s cluster) objectDrift(o Observed) (found []plan.Drift) {
	if len(o.Drift) == 0 {
		return nil
	}
	for _, a := range s.allAddons() {
		if s.Addons[a.Name].Digest == a.Digest {
			found = append(found, o.Drift[a]...)
		}
	}
	return found
}

// reportDrift warns of the drift that the leader leaves. A cluster that lacks a declared object is not ready.
func (r *view) reportDrift(status *plan.Status) {
	var warnings []string
	warn := func(d plan.Drift, keys ...string) {
		switch reason := r.obstacleToMend(d, keys...); {
		case d.Kept != "":
			warnings = append(warnings, d.String())
		case d.IsChange() && reason != noObstacle:
			warnings = append(warnings, fmt.Sprintf("%s, and is not mended: %s", d, reason))
		case d.Deleted:
			warnings = append(warnings, d.String()+", and the leader is to put it back")
		}
	}
	for _, d := range r.objectDrift(r.o) {
		status.Ready = status.Ready && !d.Deleted
		warn(d, MendKey(d.Object))
	}
	for _, d := range NodeDrifts(r.State, r.o.Nodes) {
		warn(d.Drift(r.State, r.o), d.MendKeys()...)
	}
	if more := len(warnings) - maxDriftWarnings; more > 0 {
		warnings = append(warnings[:maxDriftWarnings], fmt.Sprintf("%d more have drifted; `sealer-seed plan` lists them", more))
	}
	status.Warnings = append(status.Warnings, warnings...)
}

// MendedEvent is the event of drift that was mended.
func MendedEvent(mended []plan.Drift, by string) plan.Event {
	e := plan.Event{Kind: plan.EventRepair, By: by}
	e.Text = "put back " + plan.NameSome(lists.Map(mended, func(d plan.Drift) string { return "the " + d.Object.String() }))
	for _, d := range mended[:min(len(mended), maxDetails)] {
		line := d.String()
		if d.Risk != "" {
			line += "; the operator agreed, though " + d.Risk
		}
		e.Details = append(e.Details, fmt.Sprintf("%.*s", maxDetailLength, line))
	}
	return e
}

// DriftUnder gives what the drift of a committed spec means for the next. dropped are the objects that leave the manifests.
func DriftUnder(committed, next plan.Spec, dropped []plan.Object, found []plan.Drift) (drift []plan.Drift) {
	was, is := addonsByName(committed), addonsByName(next)
	relabelled, nextHosts := map[string]bool{}, next.HostsByID()
	for _, h := range committed.Hosts {
		after, stays := nextHosts[h.ID]
		relabelled[h.NodeName] = !stays || after.Leaves() || !labelsAndTaints(committed, h).Equal(labelsAndTaints(next, after))
	}
	for _, d := range found {
		addon, declared := is[d.Addon]
		// A manifest's objects may move to another.
		if strings.HasPrefix(d.Addon, fsm.ManifestPrefix) {
			declared = !slices.ContainsFunc(dropped, func(o plan.Object) bool { return o.Key() == d.Object.Key() })
		}
		switch {
		case d.Addon == "" && !relabelled[d.Object.Name], declared && (d.Deleted || addon.Digest == was[d.Addon].Digest):
			drift = append(drift, d)
		// An addon that changes is applied whole. The operator's may have taken the edit over, and the cluster's own undo it.
		case declared && addon.Kind.IsOwn() && d.Controller == "":
			d.Kept = ""
			drift = append(drift, d)
		}
	}
	return drift
}

// IsOwn reports whether an addon of this kind is the cluster's own, and not one that the operator has chosen.
func (k AddonKind) IsOwn() bool { return k >= KubeProxyAddon && k < CommandAddon }

func addonsByName(s plan.Spec) map[string]Addon {
	byName := map[string]Addon{}
	for _, a := range (cluster{fsm.State{Spec: s, AddonImage: s.Image}}).allAddons() {
		byName[a.Name] = a
	}
	return byName
}
