package planner

import (
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func ownNetwork(masters, workers int) plan.Spec {
	s := testSpec(masters, workers)
	s.Network.Plugin = plan.PluginNone
	return s
}

func (c *scene) status(id string) plan.HostStatus {
	h, _ := c.s.Spec.Host(id)
	return newView(NewDesired(c.s), c.o).hostStatus(h, false)
}

func wantText(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s is %q, which lacks %q", what, got, part)
		}
	}
}

func TestANotReadyWorkerUsesUpTheBudgetWithTheOperatorsOwnNetwork(t *testing.T) {
	c := installed(t, ownNetwork(1, 2))
	c.o.Nodes["w2"] = Node{}
	c.edit(upgrade)
	// The worker that is down costs nothing more, and its turn cannot end.
	want(t, "the upgrade", c.run(), "back-up, drain-node m1, m1, drain-node w2, w2")
	want(t, "its turn", c.s.Slots["w2"].Stage, fsm.Changing)
}

func TestAnUpgradeThatWasCalledOffLeavesNoBackupToCountOn(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	old := c.s.Spec.Image
	c.edit(upgrade)
	c.run("drain-node m1")
	c.edit(func(s *plan.Spec) { s.Image = old })
	c.run()
	c.o.Now = c.o.Now.Add(time.Second)
	c.edit(upgrade)
	want(t, "the second upgrade", c.run(), "back-up, drain-node m1, m1")
}

func TestASlotEndsOnlyOnEvidenceFromTheRestartedKubelet(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.setKubeletFlag("new")
	c.decide()
	c.converge("m1")
	report, node := c.o.Reports["m1"].Report, c.o.Nodes["m1"]
	report.KubeletStarted = c.o.Now.Add(500 * time.Millisecond)
	c.hear("m1", report)
	slotAfter := func(heartbeat time.Time, kubelets map[string]plan.Failure) fsm.Stage {
		node.Heartbeat, c.o.Kubelets = heartbeat, kubelets
		c.o.Nodes["m1"] = node
		c.decide()
		return c.s.Slots["m1"].Stage
	}
	want(t, "the turn, with an old heartbeat", slotAfter(c.o.Now.Add(-time.Second), nil), fsm.Changing)
	want(t, "the turn, with one from before the clock was set back", slotAfter(c.o.Now.Add(time.Hour), nil), fsm.Changing)
	want(
		t,
		"the turn, with no way to the kubelet",
		slotAfter(c.o.Now, map[string]plan.Failure{"m1": {Message: "tls: internal error", Attempts: 1}}),
		fsm.Changing,
	)
	wantText(t, "the error", c.status("m1").Error, "tls: internal error")
	want(t, "the turn, with both", slotAfter(c.o.Now, nil), "")
}

func TestANodeThatLacksTheOperatorsNetworkIsNamedAndNotRestarted(t *testing.T) {
	c := installed(t, ownNetwork(1, 2))
	c.o.Nodes["w1"] = Node{WhyNotReady: "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"}
	c.wait(2 * notReadyGrace)
	want(t, "the error while the plugin may be starting", c.hostError("w1"), "")
	c.wait(ownNetworkGrace)
	wantText(t, "the error", c.hostError("w1"), "NetworkPluginNotReady", "not sealer's")
	want(t, "the restarts", c.s.Repairs["w1"].Tries, 0)
}

func TestAnInstallIsNotDoneBeforeTheImagesOwnNetworkIsUp(t *testing.T) {
	for _, launched := range []bool{false, true} {
		spec := ownNetwork(1, 0)
		spec.Image.Product = plan.Product{Network: launched, Commands: []string{"bash network.sh"}}
		c := installed(t, spec)
		c.s.NetworkSeen, c.o.Nodes["m1"] = false, Node{}
		want(t, "done with no Ready Node", c.status("m1").Done, !launched)
		c.o.Nodes["m1"] = Node{Ready: true}
		want(t, "done with one", c.status("m1").Done, true)
	}
}

func TestAFullDiskIsNotReady(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	report := c.o.Reports["m1"].Report
	report.FullDisk = plan.AgentDir
	c.hear("m1", report)
	want(t, "ready", NewDesired(c.s).Summarize(c.o).Ready, false)
	wantText(t, "the error", c.status("m1").Error, plan.AgentDir+" is full")
}

func TestMarksFollowTheRecordAndTheNodeItself(t *testing.T) {
	spec := testSpec(1, 1)
	spec.Hosts[1].Labels = map[string]string{"disk": "ssd"}
	c := installed(t, spec)
	tasksWith := func(labels map[string]string) int {
		c.o.Nodes["w1"] = Node{
			Ready:           true,
			LabelsAndTaints: plan.LabelsAndTaints{Labels: labels, Taints: []plan.Taint{{Key: "quarantine", Effect: "NoSchedule"}}},
		}
		return len(c.decide())
	}
	want(t, "the tasks beside the operator's own marks", tasksWith(map[string]string{"disk": "ssd", "team": "red"}), 0)
	want(t, "the tasks after ours was overwritten", tasksWith(map[string]string{"disk": "hdd"}), 1)
	c.edit(func(s *plan.Spec) { s.ReportOnly = true })
	c.run()
	want(t, "the tasks without autoRepair", tasksWith(nil), 0)
	wantText(
		t,
		"the warnings",
		strings.Join(NewDesired(c.s).Summarize(c.o).Warnings, ""),
		"differs in the label disk, and is not mended: management.autoRepair is false",
	)
}
