package planner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// labelled has a worker with a label, a taint and a startup taint.
func labelled(t *testing.T) *scene {
	spec := testSpec(1, 1)
	spec.Hosts[1].Labels = map[string]string{"disk": "ssd"}
	spec.Hosts[1].Taints = []plan.Taint{{Key: "db", Effect: "NoSchedule"}, {Key: "node.cilium.io/agent-not-ready", Effect: "NoExecute"}}
	return installed(t, spec)
}

// toSet names what the leader is about to set on Nodes.
func (c *scene) toSet() (names string) {
	for _, task := range c.decide() {
		if task.Kind == plan.LabelNode {
			names += strings.Join(task.LabelsAndTaints.Without(task.Spared).Names(), ", ")
		}
	}
	return names
}

func (c *scene) warnings() string { return strings.Join(NewDesired(c.s).Summarize(c.o).Warnings, "\n") }

func TestAStartupTaintIsNeverPutBack(t *testing.T) {
	c := labelled(t)
	node := c.o.Nodes["w1"]
	node.LabelsAndTaints.Taints = node.LabelsAndTaints.Taints[:1]
	c.o.Nodes["w1"] = node
	want(t, "what is set", c.toSet(), "")
	want(t, "the drift", len(NodeDrifts(c.s, c.o.Nodes)), 0)
	c.edit(func(s *plan.Spec) { s.Hosts[1].Labels = map[string]string{"disk": "nvme"} })
	want(t, "what is set with a new label", c.toSet(), "the label disk, the taint db:NoSchedule")

	for key, wanted := range map[string]bool{
		"ebs.csi.aws.com/agent-not-ready": true, "node.cloudprovider.kubernetes.io/uninitialized": true, "readiness.k8s.io/network": true,
		"startup-taint.cluster-autoscaler.kubernetes.io/gpu": true, "nvidia.com/gpu": false, controlPlaneRole: false,
	} {
		want(t, key+" is for the start", plan.Taint{Key: key}.ForStartup(), wanted)
	}
}

func TestTheLeaderGivesUpOnOneLabelAndOnNothingElse(t *testing.T) {
	c := labelled(t)
	node := c.o.Nodes["w1"]
	node.LabelsAndTaints.Labels = nil
	c.o.Nodes["w1"] = node
	for range fsm.MaxTries {
		wantText(t, "what is set", c.toSet(), "the label disk")
		c.commit(fsm.RecordMends{Counted: NodeDrifts(c.s, c.o.Nodes)[0].MendKeys(), At: c.o.Now})
	}
	want(t, "what is set after three mends", c.toSet(), "")
	wantText(t, "the warnings", c.warnings(), "the Node w1 differs in the label disk, and is not mended: it keeps changing back")
	c.wait(2 * time.Hour)
	want(t, "the mends that are forgotten", len(StaleMends(c.s, c.o)), 0)

	node.LabelsAndTaints.Taints = nil
	c.o.Nodes["w1"] = node
	want(t, "what is set once the taint is gone too", c.toSet(), "the taint db:NoSchedule")
	node.UID = "anew"
	c.o.Nodes["w1"] = node
	want(t, "what is set on a new Node", c.toSet(), "the label disk, the taint db:NoSchedule")
	want(t, "the mends of the old Node that are forgotten", len(StaleMends(c.s, c.o)), 1)
}

func TestAClusterThatLacksADeclaredObjectIsNotReady(t *testing.T) {
	spec := testSpec(1, 1)
	spec.Manifests = []plan.Manifest{{Text: "first"}}
	c := installed(t, spec)
	c.run()
	addon, ready := chosenAddons(spec)[0], func() bool { return NewDesired(c.s).Summarize(c.o).Ready }
	c.o.Drift = map[Addon][]plan.Drift{addon: {{Fields: []string{".spec.replicas"}, Controller: "keda"}}}
	want(t, "ready, and the warnings", fmt.Sprint(ready(), c.warnings()), "true")

	for range maxDriftWarnings + 2 {
		c.o.Drift[addon] = append(c.o.Drift[addon], plan.Drift{Deleted: true, Risk: "it would be empty"})
	}
	want(t, "ready", ready(), false)
	wantText(t, "the warnings", c.warnings(), "it would be empty; `sealer-seed apply` asks, and then mends it\n2 more have drifted")
	c.edit(func(s *plan.Spec) { s.Manifests = []plan.Manifest{{Text: "second"}} })
	c.run()
	want(t, "ready with another manifest", ready(), true)
}

func TestAnAddonIsComparedOnlyWithWhatMadeIt(t *testing.T) {
	spec := testSpec(1, 1)
	spec.Manifests = []plan.Manifest{{Text: "first"}}
	for name, c := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"at rest":        {func(*scene) {}, "[kube-proxy CoreDNS manifest inline-1]"},
		"a new manifest": {func(c *scene) { c.edit(func(s *plan.Spec) { s.Manifests = []plan.Manifest{{}} }) }, "[kube-proxy CoreDNS]"},
		"a new agent":    {func(c *scene) { c.hear("m1", plan.Report{Agent: "new"}) }, "[manifest inline-1]"},
		"a new kubeadm":  {func(c *scene) { c.s.Plans["m1"] = plan.Plan{Image: plan.Image{Core: "2"}} }, "[manifest inline-1]"},
		"a restore":      {func(c *scene) { c.s.APIOpen = false }, "[]"},
	} {
		cluster := installed(t, spec)
		cluster.run()
		c.change(cluster)
		compared := lists.Filter(WatchedAddons(cluster.s, cluster.o), func(a WatchedAddon) bool { return a.Comparable })
		want(t, name, fmt.Sprint(lists.Map(compared, func(a WatchedAddon) string { return a.Name })), c.want)
	}
}

func TestAPodIsNotPutBackDuringARollout(t *testing.T) {
	c, pod := installed(t, testSpec(1, 1)), plan.Drift{Object: plan.Object{Kind: "Pod"}, Deleted: true}
	want(t, "at rest", MayMend(c.s, pod), true)
	c.s.Slots = map[string]fsm.Slot{"w1": {Stage: fsm.Draining}}
	want(t, "during a drain", MayMend(c.s, pod), false)
}

func TestAPlanLeavesOutTheDriftThatItsSpecMakesMoot(t *testing.T) {
	committed := testSpec(1, 1)
	committed.Manifests, committed.Charts = []plan.Manifest{{Text: "first"}}, []plan.Chart{{Name: "shop", Namespace: "acme"}}
	const manifest = fsm.ManifestPrefix + "inline-1"
	found := []plan.Drift{
		{Object: plan.Object{Name: "corefile"}, Addon: "CoreDNS", Kept: "it is the operator's"},
		{Object: plan.Object{Name: "edited"}, Addon: manifest},
		{Object: plan.Object{Name: "deleted"}, Addon: manifest, Deleted: true},
		{Object: plan.Object{Name: "charts"}, Addon: "chart acme/shop", Deleted: true},
		{Object: plan.Object{Name: "w1"}},
	}
	for wanted, change := range map[string]func(*plan.Spec) []plan.Object{
		"[edited deleted charts w1]":          func(*plan.Spec) []plan.Object { return nil },
		"[deleted charts w1]":                 func(s *plan.Spec) []plan.Object { s.Manifests = []plan.Manifest{{}}; return nil },
		"[charts w1]":                         func(s *plan.Spec) []plan.Object { s.Manifests = nil; return []plan.Object{{Name: "deleted"}} },
		"[edited deleted w1]":                 func(s *plan.Spec) []plan.Object { s.Charts = nil; return nil },
		"[edited deleted charts]":             func(s *plan.Spec) []plan.Object { s.Hosts = s.Hosts[:1]; return nil },
		"[corefile edited deleted charts w1]": func(s *plan.Spec) []plan.Object { s.DNS.Upstreams = []string{"192.0.2.53"}; return nil },
	} {
		next := committed
		dropped := change(&next)
		changes := lists.Filter(DriftUnder(committed, next, dropped, found), plan.Drift.IsChange)
		want(t, "the drift", fmt.Sprint(lists.Map(changes, func(d plan.Drift) string { return d.Object.Name })), wanted)
	}
}
