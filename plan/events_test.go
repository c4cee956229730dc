package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestALongRolloutDoesNotEraseWhoAskedForIt(t *testing.T) {
	h := History{{Kind: EventOperator, By: "ada"}}
	for i := range keptEvents + 5 {
		h = h.With(Event{Kind: EventRollout, Text: fmt.Sprint(i)})
	}
	before := slices.Clone(h)
	h.With(Event{Kind: EventRollout})
	want(t, "the number of events", len(h), keptEvents)
	want(t, "the first event's author", h[0].By, "ada")
	want(t, "the oldest stage", h[1].Text, "6")
	want(t, "the history, after another was made from it", fmt.Sprint(h), fmt.Sprint(before))
}

func TestTheEventOfAHugeEditIsSmall(t *testing.T) {
	review, err := ReviewSpec(testSpec(1, 0), testSpec(1, 200), nil)
	if err != nil {
		t.Fatal(err)
	}
	if e := AppliedEvent(2, review, nil); len(e.Details) != 1 || !strings.Contains(e.Details[0], "192.0.2.9 and 192 more (node): place the agent") {
		t.Errorf("the event is %v", e)
	}
}

func TestARepairIsToldWithItsCause(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	change := Change{SetRepair: &SetRepair{HostID: "w1", Repair: Repair{Tries: 2, Rung: 2}}}
	for cause, nodes := range map[string]map[string]Node{"is not Ready": c.o.Nodes, "is missing": nil} {
		e, told := c.s.Narrate(change, nodes)
		if !told || e.Kind != EventRepair || e.Host != "192.0.2.2" || !strings.Contains(e.Text, "the kubelet and containerd, as its Node "+cause) {
			t.Errorf("the event is %+v", e)
		}
	}
	if e, told := c.s.Narrate(Change{SetPlans: []Plan{c.s.Plans["w1"]}}, nil); told {
		t.Errorf("a new plan is told as %+v", e)
	}
}
