package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func upgrade(s *plan.Spec) {
	s.Image = plan.Image{Reference: "new", Digest: "sha256:2", Core: "2", Kubernetes: "v1.35.0"}
}

func TestAnUpgradeGoesMastersFirstAndWorkersInBatches(t *testing.T) {
	c := installed(t, testSpec(2, 4))
	c.edit(func(s *plan.Spec) { upgrade(s); s.Upgrade.MaxUnavailableWorker = "50%" })
	want(
		t,
		"the upgrade",
		c.run(),
		"back-up, drain-node m2, m2, drain-node m1, m1, drain-node w1, drain-node w2, w1+w2, drain-node w3, drain-node w4, w3+w4",
	)
	want(t, "the addons' version", c.s.AddonImage.Kubernetes, "v1.35.0")
	want(t, "ready", NewDesired(c.s).Summarize(c.o).Ready, true)
}

func TestNewChartsAloneDisruptNothing(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(func(s *plan.Spec) { s.Image.Digest, s.Image.Charts = "sha256:2", map[string]string{"shop": "sha256:3"} })
	want(t, "what happens", c.run(), "")
	want(t, "the worker's image", c.s.Plans["w1"].Image.Digest, "sha256:2")
}

func TestABrokenMasterHaltsTheRolloutAndGetsItsFix(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	set := func(value string) {
		c.edit(func(s *plan.Spec) { s.Kubernetes.APIServer.Args = map[string]string{"v": value} })
	}
	has := func(id, value string) bool {
		input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans[id], plan.WriteControlPlane)
		return strings.Contains(input.Config, "value: "+value)
	}
	set("broken")
	c.run("m2")
	want(t, "the masters that were changed", fmt.Sprint(has("m1", "broken"), has("m2", "broken"), has("m3", "broken")), "false true false")
	set("mended")
	want(t, "the rollout", c.run(), "m2, m3, m1")
}

func TestAStuckDrainStopsTheRolloutUntilItIsCalledOff(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	old := c.s.Spec.Image
	c.edit(upgrade)
	want(t, "the upgrade", c.run("drain-node m1"), "back-up")
	back := c.s.Spec
	back.Image = old
	_, err := ReviewSpec(c.s.Spec, back, Versions(c.s))
	want(t, "the refusal of going back", err, nil)
	c.edit(func(s *plan.Spec) { s.Image = old })
	want(t, "going back", c.run(), "")
	want(t, "the turns", len(c.s.Slots), 0)
}

func TestWorkersThatAreDownUseUpTheBudget(t *testing.T) {
	c := installed(t, testSpec(1, 2))
	delete(c.o.Reports, "w2")
	c.o.Nodes["w2"] = Node{}
	c.edit(upgrade)
	want(t, "the upgrade", c.run(), "back-up, drain-node m1, m1")
	want(
		t,
		"the reason",
		NewDesired(c.s).Summarize(c.o).Hosts[1].Activity,
		"waiting for workers that are down: 1, and upgrade.maxUnavailableWorker allows 1",
	)
}

func TestAHostAddedDuringAnUpgradeStartsOnTheOldImage(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.edit(func(s *plan.Spec) { upgrade(s); s.Hosts = testSpec(1, 1).Hosts })
	c.decide()
	want(t, "its version", c.s.Plans["w1"].Image.Kubernetes, "v1.34.3")
}

func TestAWorkerInItsSlotTakesNoImageBeforeTheMasters(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(upgrade)
	c.run("drain-node w1")
	c.commit(c.s.Advance("w1", fsm.Drained))
	c.decide()
	c.edit(func(s *plan.Spec) {
		s.Image = plan.Image{Reference: "newer", Digest: "sha256:3", Core: "3", Kubernetes: "v1.36.0"}
	})
	c.run("m1")
	want(t, "its version while the master changes", c.s.Plans["w1"].Image.Kubernetes, "v1.35.0")
	c.run()
	want(t, "its version at the end", c.s.Plans["w1"].Image.Kubernetes, "v1.36.0")
}

func TestAnUpgradeWaitsForTheChangeUnderWay(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.commit(c.s.Advance("m2", fsm.Changing))
	c.edit(upgrade)
	c.hear("m2", plan.Report{Stamp: c.s.Plans["m2"].Stamp, AppliedGeneration: 1})
	c.decide()
	want(t, "its turn meanwhile", c.s.Slots["m2"].Stage, fsm.Changing)
	c.converge("m2")
	c.decide()
	want(t, "its turn afterwards", c.s.Slots["m2"].Stage, fsm.Draining)
}

func TestAnUpgradeThatComesInASlotWaitsForItsBackup(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.setKubeletFlag("new")
	c.decide()
	c.edit(upgrade)
	c.run("back-up")
	want(t, "its version while the backup fails", c.s.Plans["m1"].Image.Kubernetes, "v1.34.3")
	want(t, "the rest", c.run(), "back-up, m1")
}

func TestAutomaticSlotsKeepToTheWindow(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	spec := c.s.Spec
	upgrade(&spec)
	c.commit(fsm.SetSpec{Spec: spec, Seen: c.s.Stamp.Generation, Automatic: true})
	c.o.WindowClosed = true
	want(t, "outside the window", c.run(), "back-up")
	want(t, "ready", NewDesired(c.s).Summarize(c.o).Ready, true)
	c.o.WindowClosed = false
	want(t, "inside it", c.run(), "drain-node m1, m1")
}

func TestWindow(t *testing.T) {
	w := plan.Window{Days: []time.Weekday{time.Saturday}, Start: 23 * 60, Duration: 4 * time.Hour}
	for at, open := range map[string]bool{"Sat 22:59": false, "Sat 23:00": true, "Sun 02:59": true, "Sun 03:00": false, "Sun 23:30": false} {
		now, _ := time.Parse("2006-01-02 15:04", strings.NewReplacer("Sat", "2030-01-05", "Sun", "2030-01-06").Replace(at))
		want(t, "open at "+at, w.Open(now), open)
	}
}

func TestNewestPatch(t *testing.T) {
	tags := []string{"v1.34.9", "v1.34.10", "v1.34.11-rc.1", "v1.35.0", "latest", "1.34.12", "v1.34.4-acme"}
	for running, newest := range map[string]string{"v1.34.3": "v1.34.10", "v1.34.10": "", "v1.34.1-acme": "v1.34.4-acme", "latest": ""} {
		got, _ := plan.NewestPatch(running, tags)
		want(t, "the release after "+running, got, newest)
	}
}

func (c *scene) mastersWithSAN(name string) (n int) {
	for _, p := range c.s.Plans {
		if input, ok := plan.InputOf[plan.ControlPlaneInput](p, plan.WriteControlPlane); ok && slices.Contains(input.SANs, name) {
			n++
		}
	}
	return n
}

func (c *scene) rollOut(name string) {
	c.edit(func(s *plan.Spec) { s.CertSANs = []string{name} })
	for i := range 3 {
		c.decide()
		want(c, "the masters that were sent "+name, c.mastersWithSAN(name), i+1)
		c.converge("m1", "m2", "m3")
	}
	c.decide()
}

func TestAFinishedRolloutLeavesNoSlotForANewLeaderToFind(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.rollOut("a.example")
	clear(c.o.Reports)
	c.edit(func(s *plan.Spec) { s.CertSANs = []string{"b.example"} })
	c.decide()
	want(t, "the masters changed before any has reported", c.mastersWithSAN("b.example"), 0)
}

func (c *scene) setAPIFlag(value string) {
	c.edit(func(s *plan.Spec) { s.Kubernetes.APIServer.Args = map[string]string{"v": value} })
}

func (c *scene) hasAPIFlag(id, value string) bool {
	input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans[id], plan.WriteControlPlane)
	return strings.Contains(input.Config, "value: "+value)
}

// awaitAPIInVain has masters whose kubelets run, and whose API servers do not.
func (c *scene) awaitAPIInVain(ids ...string) {
	c.o.Nodes = nil
	for _, id := range ids {
		failure := &plan.Failure{Step: string(plan.AwaitAPI), Attempts: failuresBeforeRollback}
		c.hear(
			id,
			plan.Report{
				Stamp:             c.s.Plans[id].Stamp,
				AppliedGeneration: 1,
				Done:              []plan.StepKind{plan.WriteControlPlane, plan.StartKubelet},
				Failure:           failure,
			},
		)
	}
	c.decide()
}

func TestASoleBrokenMasterTakesTheFixThatComesWithAnUpgrade(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	nodes := c.o.Nodes
	c.setAPIFlag("mended")
	c.edit(upgrade)
	c.awaitAPIInVain("m1")
	want(t, "whether it has the fix", c.hasAPIFlag("m1", "mended"), true)
	want(t, "its version, with no backup and no drain", c.s.Plans["m1"].Image.Kubernetes, "v1.34.3")
	c.o.Nodes = nodes
	want(t, "the upgrade", c.run(), "back-up, drain-node m1, m1")
}

func TestALeavingMasterTakesTheFixThatTheQuorumNeeds(t *testing.T) {
	c := installed(t, testSpec(2, 0))
	c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Removed })
	c.setKubeletFlag("mended")
	c.awaitAPIInVain("m1", "m2")
	want(t, "the hosts with the fix, while no API server runs", fmt.Sprint(c.kubeletFlags("mended")), "[m1 m2]")
}

func TestAKubeletThatCrashesTakesItsFixWhileAnotherMasterIsDown(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.loseEtcdData("m3")
	c.failIn("m2", plan.StartKubelet, 1)
	c.setAPIFlag("new")
	c.setKubeletFlag("mended")
	c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Demoted })
	c.o.Nodes = nil
	c.decide()
	c.failIn("m2", plan.StartKubelet, failuresBeforeRollback)
	want(t, "the hosts with the fix", fmt.Sprint(c.kubeletFlags("mended")), "[m2]")
	want(t, "whether its control plane changes too", c.hasAPIFlag("m2", "new"), false)
}

func TestAnOutageWithAnotherCauseSpreadsNoSettings(t *testing.T) {
	for name, cause := range map[string]func(*scene){
		"masters that are off": func(c *scene) {
			delete(c.o.Reports, "m2")
			delete(c.o.Reports, "m3")
			c.awaitAPIInVain("m1")
		},
		"another master's turn": func(c *scene) {
			c.commit(c.s.Advance("m2", fsm.Changing))
			c.awaitAPIInVain("m1", "m2", "m3")
		},
	} {
		c := installed(t, testSpec(3, 0))
		c.setAPIFlag("untried")
		cause(c)
		want(t, "whether m1 changes beside "+name, c.hasAPIFlag("m1", "untried"), false)
	}
}

func TestAnAPIServerThatCrashesTakesItsFixWhileAnotherMasterIsDown(t *testing.T) {
	for restartsEtcd, fixed := range map[bool]bool{false: true, true: false} {
		c := installed(t, testSpec(3, 0))
		delete(c.o.Reports, "m3")
		c.setAPIFlag("mended")
		if restartsEtcd {
			c.edit(func(s *plan.Spec) { s.Kubernetes.Etcd.Args = map[string]string{"log-level": "warn"} })
		}
		c.decide()
		c.failIn("m2", plan.AwaitAPI, failuresBeforeRollback)
		want(t, fmt.Sprint("whether it has the fix, if that restarts etcd is ", restartsEtcd), c.hasAPIFlag("m2", "mended"), fixed)
	}
}
