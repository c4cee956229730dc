package planner

import (
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// disruption is what it costs a host to go from one plan to another.
type disruption struct {
	// acts says so in words. With none, the host needs no rollout slot.
	acts []string
	// drains means that the Node is cordoned and drained first.
	drains   bool
	upgrades bool
}

// disruptive lists the steps whose input changes only in a host's rollout slot, and what such a change does.
var disruptive = []struct {
	kind plan.StepKind
	acts func(before, after plan.Step) []string
}{
	{plan.StartContainerd, says("reconfigure containerd, whose pods keep running")},
	{plan.WriteControlPlane, controlPlaneActs},
	{plan.StartKubelet, says("restart the kubelet")},
	{plan.StartPodNetwork, says("restart the pod network")},
	{plan.ServePodNetwork, says()},
	{plan.RefreshPods, says("drain, and restart the pods that are left")},
}

func says(acts ...string) func(_, _ plan.Step) []string {
	return func(_, _ plan.Step) []string { return acts }
}

// reissueCertificate is the one act in a rollout slot that interrupts nothing.
const reissueCertificate = "reissue the API's certificate, which kube-apiserver reloads"

func controlPlaneActs(before, after plan.Step) (acts []string) {
	was, is := before.Kubeadm, after.Kubeadm
	for _, pod := range slices.Sorted(maps.Keys(is.Pods)) {
		if was.Pods[pod] != is.Pods[pod] {
			acts = append(acts, "restart "+pod)
		}
	}
	switch {
	case was.Renewal != is.Renewal:
		acts = append(acts, "renew the control plane's certificates")
	case !slices.Equal(was.SANs, is.SANs):
		acts = append(acts, reissueCertificate)
	case len(acts) == 0:
		acts = append(acts, "rewrite the control plane's manifests")
	}
	return acts
}

// asHeld gives the next step with the held one's input, or false if it has no such forerunner.
func asHeld(held plan.Plan, next plan.Step) (plan.Step, bool) {
	before, ran := held.Step(next.Kind)
	if !ran || (before.Etcd != nil && before.Etcd.Incarnation != next.Etcd.Incarnation) {
		return next, false
	}
	// These change with no restart.
	before.Phase, before.Etcd = next.Phase, next.Etcd
	if before.Kubelet != nil {
		kubelet := *before.Kubelet
		kubelet.Taints, before.Kubelet = next.Kubelet.Taints, &kubelet
	}
	return before, true
}

func disruptionOf(held, next plan.Plan) (d disruption) {
	if len(held.Steps) > 0 && held.Image.Core != next.Image.Core {
		return disruption{acts: []string{"drain, and upgrade to " + next.Image.Reference}, drains: true, upgrades: true}
	}
	for _, rule := range disruptive {
		after, planned := next.Step(rule.kind)
		if !planned {
			continue
		}
		if before, ran := asHeld(held, after); ran && !values.SameJSON(before, after) {
			d.acts, d.drains = append(d.acts, rule.acts(before, after)...), d.drains || rule.kind == plan.RefreshPods
		}
	}
	return d
}

// holdBack gives next the held plan's input in every step that needs a slot to change.
func holdBack(held, next plan.Plan) plan.Plan {
	for _, rule := range disruptive {
		if i := slices.IndexFunc(next.Steps, func(s plan.Step) bool { return s.Kind == rule.kind }); i >= 0 {
			next.Steps[i], _ = asHeld(held, next.Steps[i])
		}
	}
	return next
}
