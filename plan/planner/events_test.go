package planner

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestTheEventOfAHugeEditIsSmall(t *testing.T) {
	review, err := ReviewSpec(testSpec(1, 0), testSpec(1, 200), nil)
	if err != nil {
		t.Fatal(err)
	}
	e := AppliedEvent(2, review, nil)
	if len(e.Details) != 1 || !strings.Contains(e.Details[0], "192.0.2.9 and 192 more (node): place the agent") {
		t.Errorf("the event is %v", e)
	}
}

func TestARepairIsToldWithItsCause(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	change := fsm.SetRepair{HostID: "w1", Repair: fsm.Repair{Tries: 2, Level: 2}}
	for cause, nodes := range map[string]map[string]Node{"is not Ready": c.o.Nodes, "is missing": nil} {
		e := Narrate(c.s, change, nodes)
		if e.Kind != plan.EventRepair || e.Host != "192.0.2.2" ||
			!strings.Contains(e.Text, "the kubelet and containerd, as its Node "+cause) {
			t.Errorf("the event is %+v", e)
		}
	}
	if e := Narrate(c.s, fsm.SetPlans{c.s.Plans["w1"]}, nil); e.Text != "" {
		t.Errorf("a new plan is told as %+v", e)
	}
}
