package planner

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestAnOldWorkerStaysUntilTheNewOneIsReadyOnTheOperatorsOwnNetwork(t *testing.T) {
	c := installed(t, ownNetwork(1, 2), "w2")
	c.o.Nodes["w2"] = Node{}
	c.hear("w2", plan.Report{})
	c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Removed })
	c.decide()
	want(t, "its turn while the new Node is only registered", c.s.Slots["w1"].Stage, "")
	c.o.Nodes["w2"] = Node{Ready: true}
	c.decide()
	want(t, "its turn once that is Ready", c.s.Slots["w1"].Stage, fsm.Draining)
}

func TestANodeIsRepairedOnTheOperatorsOwnNetworkToo(t *testing.T) {
	c := installed(t, ownNetwork(1, 2))
	c.o.Nodes["w1"] = Node{WhyNotReady: "PLEG is not healthy"}
	c.wait(notReadyGrace)
	want(t, "the restarts", c.s.Repairs["w1"].Tries, 1)
	want(t, "whether the host is done", c.status("w1").Done, false)
}

func TestASlotDoesNotEndOnANodeThatHasLostTheOperatorsOwnNetwork(t *testing.T) {
	c := installed(t, ownNetwork(1, 2))
	c.edit(upgrade)
	c.run("w1")
	c.o.Nodes["w1"] = Node{Cordoned: true, WhyNotReady: "NetworkReady=false"}
	story := c.run()
	want(t, "its turn", c.s.Slots["w1"].Stage, fsm.Changing)
	want(t, "whether the next worker is in "+story, strings.Contains(story, "w2"), false)
}
