package planner

import (
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestAWorkerCannotHoldUpAnothersRemovalAsANewHost(t *testing.T) {
	for name, c := range map[string]struct {
		nodeAge, sinceANewHost time.Duration
		stage                  fsm.Stage
	}{
		"a new host whose image was slow to come": {time.Minute, time.Hour, ""},
		"a host that has just been replaced":      {time.Hour, time.Minute, ""},
		"an old host that only says so":           {time.Hour, time.Hour, fsm.Draining},
	} {
		s := installed(t, testSpec(1, 2))
		s.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
		s.o.Since, s.o.Nodes["w1"] = s.o.Now.Add(-c.sinceANewHost), Node{Registered: s.o.Now.Add(-c.nodeAge)}
		s.hear("w1", plan.Report{})
		s.decide()
		want(t, "the stage of w2 beside "+name, s.s.Slots["w2"].Stage, c.stage)
	}
}

func TestAWorkerCannotHoldUpAnothersRemovalWithACordonOfItsOwn(t *testing.T) {
	// The leader uncordons a Node that has no turn, unless its host says that it is paused.
	for paused, stage := range map[bool]fsm.Stage{false: "", true: fsm.Draining} {
		c := installed(t, testSpec(1, 2))
		c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
		c.o.Nodes["w1"] = Node{Ready: true, Cordoned: true}
		c.hear("w1", plan.Report{Paused: paused, AppliedGeneration: 1})
		c.decide()
		want(t, "the stage of w2", c.s.Slots["w2"].Stage, stage)
	}
}
