package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	controlPlaneRole = plan.RoleLabel + "control-plane"
	// masterRole is the only one that manifests for Kubernetes before 1.24 know.
	masterRole = plan.RoleLabel + "master"
)

// labelTasks carries the spec's labels and taints to the Nodes and, as a repair, puts back those that were changed there.
func (r *view) labelTasks() (tasks []Task) {
	for _, h := range r.Spec.Hosts {
		node, registered := r.o.Nodes[h.NodeName]
		if !registered || h.Leaves() || r.paused(h) {
			continue
		}
		wanted := labelsAndTaints(r.Spec, h)
		changed := !wanted.Equal(r.Labelled[h.ID])
		if !changed && (r.Spec.ReportOnly || node.LabelsAndTaints.Includes(wanted)) {
			continue
		}
		spared := r.spared(h, node, wanted)
		if changed || !node.LabelsAndTaints.Includes(wanted.Without(spared)) {
			tasks = append(tasks, Task{Kind: plan.LabelNode, Host: h, LabelsAndTaints: wanted, Spared: spared})
		}
	}
	return tasks
}

// spared gives the startup taints, and what the leader has given up on, unless the spec now has another value for that.
func (s cluster) spared(h plan.Host, node Node, wanted plan.LabelsAndTaints) plan.LabelsAndTaints {
	renewed := wanted.Without(s.Labelled[h.ID])
	spared := wanted.Without(renewed).Only(func(name string) bool { return s.GaveUp(nodeMendKey(h, node, name)) })
	spared.Taints = append(spared.Taints, startupTaints(wanted).Taints...)
	return spared
}

// startupTaints are the kubelet's to set, as it registers. To put one back would hold pods off a Node that is prepared, or evict them.
func startupTaints(m plan.LabelsAndTaints) plan.LabelsAndTaints {
	return plan.LabelsAndTaints{Taints: lists.Filter(m.Taints, plan.Taint.ForStartup)}
}

// NodeDrift is what a host's Node lacks of the labels and taints that the leader has set.
type NodeDrift struct {
	Host    plan.Host
	Node    Node
	Lacking plan.LabelsAndTaints
}

// NodeDrifts leaves out the Nodes that are still to get the spec's labels and taints.
func NodeDrifts(s fsm.State, nodes map[string]Node) (found []NodeDrift) {
	for _, h := range s.Spec.Hosts {
		node, registered := nodes[h.NodeName]
		set := s.Labelled[h.ID]
		if !registered || h.Leaves() || node.LabelsAndTaints.Includes(set) || !set.Equal(labelsAndTaints(s.Spec, h)) {
			continue
		}
		if lacking := set.Without(node.LabelsAndTaints).Without(startupTaints(set)); len(lacking.Names()) > 0 {
			found = append(found, NodeDrift{h, node, lacking})
		}
	}
	return found
}

// Drift describes it. While the cluster is paused, every host says that it is.
func (d NodeDrift) Drift(s fsm.State, o Observed) plan.Drift {
	drift := plan.Drift{Object: plan.Object{Kind: "Node", Name: d.Host.NodeName}, Fields: d.Lacking.Names()}
	if o.report(d.Host.ID).Paused && !s.Paused {
		drift.Kept = "its host is paused"
	}
	return drift
}

// MendKeys are its keys in State.Mends. Each label and taint has its own, so a worker that fights for one label gains no other.
func (d NodeDrift) MendKeys() []string {
	return lists.Map(d.Lacking.Names(), func(name string) string { return nodeMendKey(d.Host, d.Node, name) })
}

// nodeMendKey has the UID, since a Node that registers anew has not changed anything back.
func nodeMendKey(h plan.Host, node Node, name string) string {
	return h.NodeName + " " + node.UID + " " + name
}

func labelsAndTaints(s plan.Spec, h plan.Host) plan.LabelsAndTaints {
	m := plan.LabelsAndTaints{Labels: s.LabelsOf(h), Taints: h.Taints}
	if h.Role != plan.Master {
		return m
	}
	m.Labels = values.With(m.Labels, controlPlaneRole, "")
	reserved := plan.Taint{Key: controlPlaneRole, Effect: "NoSchedule"}
	if s.Image.Before("1.24") {
		m.Labels[masterRole], reserved.Key = "", masterRole
	}
	if s.MastersSchedulable {
		return m
	}
	m.Labels["node.kubernetes.io/exclude-from-external-load-balancers"] = ""
	if !slices.ContainsFunc(m.Taints, reserved.Conflicts) {
		m.Taints = append(slices.Clone(m.Taints), reserved)
	}
	return m
}
