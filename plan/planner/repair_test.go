package planner

import (
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestRepairsClimbBackOffAndGiveUp(t *testing.T) {
	c := installed(t, testSpec(1, 3))
	c.o.Nodes["w1"] = Node{}
	c.wait(notReadyGrace - time.Second)
	want(t, "the tries within the grace", c.s.Repairs["w1"].Tries, 0)
	for try := 1; try <= fsm.MaxTries; try++ {
		c.wait(time.Second)
		input, _ := plan.InputOf[plan.RestartInput](c.s.Plans["w1"], plan.RestartServices)
		want(t, "the order", input, plan.RestartInput{Serial: uint64(try), Level: try})
		c.wait(time.Duration(try)*fsm.SettleTime - time.Second)
		want(t, "the tries while it settles", c.s.Repairs["w1"].Tries, try)
	}
	c.wait(time.Hour)
	want(t, "giving up", strings.Contains(c.hostError("w1"), "gave up after 3 restarts"), true)

	c.commit(fsm.SetPaused(false))
	c.decide()
	input, _ := plan.InputOf[plan.RestartInput](c.s.Plans["w1"], plan.RestartServices)
	want(t, "the order after resume", input, plan.RestartInput{Serial: 4, Level: 1})
	c.o.Nodes["w1"] = Node{Ready: true}
	c.decide()
	want(t, "the repair of a well Node", c.s.Repairs["w1"], fsm.Repair{Serial: 4})
}

func TestRepairsAreWithheld(t *testing.T) {
	for reason, cause := range map[string]func(*scene){
		"repairs are paused":               func(c *scene) { c.commit(fsm.SetPaused(true)) },
		"management.autoRepair is false":   func(c *scene) { c.edit(func(s *plan.Spec) { s.ReportOnly = true }) },
		"3 of 6 hosts are failing at once": func(c *scene) { delete(c.o.Nodes, "w1"); delete(c.o.Nodes, "w3") },
		"another host is being repaired":   func(c *scene) { delete(c.o.Nodes, "w1") },
	} {
		c := installed(t, testSpec(1, 5))
		delete(c.o.Nodes, "w2")
		cause(c)
		c.wait(missingGrace)
		if got := c.hostError("w2"); c.s.Repairs["w2"].Tries != 0 || !strings.Contains(got, reason) {
			t.Errorf("want no repair as %q; got %+v and %q", reason, c.s.Repairs["w2"], got)
		}
	}
}

func TestATenthOfTheWorkersAreRepairedAtOnce(t *testing.T) {
	c := installed(t, testSpec(1, 20))
	for _, name := range []string{"w1", "w2", "w3"} {
		delete(c.o.Nodes, name)
	}
	c.wait(missingGrace)
	want(t, "the repairs", len(c.s.Repairs), 2)
}

func TestANodeDeletedDuringItsInstallIsRepaired(t *testing.T) {
	c := installed(t, testSpec(1, 3), "w1")
	report := plan.Report{Stamp: c.s.Plans["w1"].Stamp, Done: []plan.StepKind{plan.StartKubelet}}
	for tries, failure := range []*plan.Failure{nil, {Step: string(plan.AwaitServiceProxy)}} {
		report.Failure = failure
		c.hear("w1", report)
		c.decide()
		c.o.Now = c.o.Now.Add(missingGrace)
		c.decide()
		want(t, "the tries", c.s.Repairs["w1"].Tries, tries)
	}
}

func TestATryThatAWrongClockDatedHoldsNoSlot(t *testing.T) {
	c := installed(t, testSpec(1, 3))
	c.commit(
		fsm.SetRepair{HostID: "w1", Repair: fsm.Repair{Serial: 1, Tries: 1, Level: 1, Until: c.o.Now.AddDate(1, 0, 0)}},
	)
	c.o.Nodes["w1"] = Node{}
	want(t, "the workers under repair", newView(NewDesired(c.s), c.o).workersUnderRepair, 0)
	c.wait(notReadyGrace)
	want(t, "the tries", c.s.Repairs["w1"].Tries, 2)
}
