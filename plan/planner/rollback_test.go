package planner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func (c *scene) setKubeletFlag(value string) {
	c.edit(func(s *plan.Spec) { s.Kubernetes.Kubelet.Args = map[string]string{"v": value} })
}

// kubeletFlags lists the hosts whose plans have this value.
func (c *scene) kubeletFlags(value string) (ids []string) {
	for _, h := range c.s.Spec.Hosts {
		if input, _ := plan.InputOf[plan.KubeletInput](c.s.Plans[h.ID], plan.StartKubelet); strings.Contains(input.Config, "value: "+value) {
			ids = append(ids, h.ID)
		}
	}
	return ids
}

func (c *scene) failIn(id string, step plan.StepKind, attempts int) {
	c.hear(
		id,
		plan.Report{
			Stamp:             c.s.Plans[id].Stamp,
			AppliedGeneration: 1,
			Failure:           &plan.Failure{Step: string(step), Message: "the component's own error", Attempts: attempts},
		},
	)
	c.decide()
}

func rolledBack(t *testing.T, masters int, first string) *scene {
	c := installed(t, testSpec(masters, 2))
	c.setKubeletFlag("good")
	c.run()
	c.setKubeletFlag("bad")
	c.decide()
	c.failIn(first, plan.StartKubelet, failuresBeforeRollback-1)
	want(t, "the hosts with the bad flag, after a few failures", fmt.Sprint(c.kubeletFlags("bad")), "["+first+"]")
	want(t, "the stage then", c.status(first).Rollback, plan.RollbackPending)
	c.failIn(first, plan.StartKubelet, failuresBeforeRollback)
	want(t, "the stage until the old settings work", c.status(first).Rollback, plan.RollbackPending)
	c.run()
	return c
}

func TestAHostGoesBackFromSettingsThatFailAndTheRolloutHalts(t *testing.T) {
	for masters, first := range map[int]string{1: "m1", 3: "m2"} {
		c := rolledBack(t, masters, first)
		want(t, "the hosts with the good flag", len(c.kubeletFlags("good")), masters+2)
		want(t, "the turns", len(c.s.Slots), 0)
		want(t, "the stage", c.status(first).Rollback, plan.RollbackDone)
		wantText(t, "the error", c.status(first).Error, "back on its old settings", "the component's own error")
		want(t, "ready", NewDesired(c.s).Summarize(c.o).Ready, false)
	}
}

func TestWhatEndsAHaltedRollout(t *testing.T) {
	for name, test := range map[string]struct {
		act   func(*scene)
		story string
	}{
		"a corrected file": {func(c *scene) { c.setKubeletFlag("better") }, "m1, w1, w2"},
		"the old file":     {func(c *scene) { c.setKubeletFlag("good") }, ""},
		"resume":           {func(c *scene) { c.commit(fsm.SetPaused(false)) }, "m1, w1, w2"},
	} {
		c := rolledBack(t, 1, "m1")
		test.act(c)
		want(t, "the rollout after "+name, c.run(), test.story)
		want(t, "ready after "+name, NewDesired(c.s).Summarize(c.o).Ready, true)
	}
	c := rolledBack(t, 1, "m1")
	c.edit(func(s *plan.Spec) { s.Hosts = testSpec(1, 3).Hosts })
	want(t, "the rollout after a host was added", c.run(), "")
}

func TestAWorkersRollbackHaltsTheOthersWhateverTheBudget(t *testing.T) {
	c := installed(t, testSpec(1, 6))
	c.edit(func(s *plan.Spec) { s.Upgrade.MaxUnavailableWorker = "2" })
	c.setKubeletFlag("bad")
	c.run("w1", "w2")
	c.failIn("w1", plan.StartKubelet, failuresBeforeRollback)
	c.run()
	want(t, "the hosts with the bad flag", fmt.Sprint(c.kubeletFlags("bad")), "[m1 w2]")
}

func TestANodeThatStaysNotReadyOnNewSettingsIsRolledBack(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.setKubeletFlag("bad")
	c.run("w1")
	c.o.Nodes["w1"] = Node{WhyNotReady: "runtime is down"}
	c.wait(time.Second)
	c.wait(notReadyGrace + time.Second)
	want(t, "the hosts with the bad flag", fmt.Sprint(c.kubeletFlags("bad")), "[m1]")
	wantText(t, "the error", c.status("w1").Error, "runtime is down")
}

func TestWhatIsNeverRolledBack(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"an upgrade": func(c *scene) { c.edit(upgrade) },
		"an upgrade in the turn of a setting": func(c *scene) {
			c.setKubeletFlag("bad")
			c.decide()
			c.edit(upgrade)
			c.failIn("m1", plan.StartKubelet, 1)
		},
		"another etcd": func(c *scene) {
			c.edit(func(s *plan.Spec) { s.Kubernetes.SystemImages.Etcd = "example.com/etcd:3.6.99" })
		},
		"the fix of a failing host": func(c *scene) {
			c.failIn("m1", plan.AwaitAPI, 1)
			c.setKubeletFlag("better")
		},
	} {
		c := installed(t, testSpec(1, 0))
		change(c)
		c.run("m1")
		if c.s.Slots["m1"].Stage != fsm.Changing {
			// The API is down, so the test stands in for the tasks.
			c.finish(Task{Kind: plan.BackUp, Digest: c.s.Spec.Image.Core})
			c.commit(c.s.Advance("m1", fsm.Drained))
			c.decide()
		}
		c.failIn("m1", plan.AwaitAPI, 100)
		want(t, "the turn in "+name, c.s.Slots["m1"].Stage, fsm.Changing)
		want(t, "the rollbacks of "+name, len(c.s.Rollbacks), 0)
	}
}

func TestSettingsThatEndLogsAndExecAreRolledBack(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.setKubeletFlag("bad")
	c.decide()
	c.o.Kubelets = map[string]plan.Failure{"m1": {Message: "tls: internal error", Attempts: kubeletFailuresBeforeRollback}}
	c.run()
	want(t, "the hosts with the bad flag", len(c.kubeletFlags("bad")), 0)
	wantText(t, "the error", c.status("m1").Error, "old settings", "tls: internal error")
}

func TestCorrectedSettingsAreTriedWhereTheOldOnesFailToo(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.setKubeletFlag("bad")
	c.run("w1")
	c.o.Nodes["w1"] = Node{}
	c.wait(time.Second)
	c.wait(2 * notReadyGrace)
	c.wait(time.Second)
	want(t, "the rollbacks", len(c.s.Rollbacks), 1)
	c.setKubeletFlag("better")
	c.decide()
	want(t, "the rollbacks before the host has the plan", len(c.s.Rollbacks), 0)
	c.converge("w1")
	report := c.o.Reports["w1"].Report
	report.KubeletStarted = c.o.Now
	c.hear("w1", report)
	c.decide()
	want(t, "the rollbacks while its kubelet starts", len(c.s.Rollbacks), 0)
	c.wait(plan.KubeletSettles)
	want(t, "the rollbacks once these have failed too", len(c.s.Rollbacks), 1)
}
