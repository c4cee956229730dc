package planner

import (
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// A release may add a step that disrupts, such as a reboot. Here the hosts' plans are from before refresh-pods.
func TestADisruptiveStepThatIsNewWaitsForARolloutSlot(t *testing.T) {
	c := installed(t, testSpec(1, 2))
	c.run()
	isNew := func(s plan.Step) bool { return s.Kind == plan.RefreshPods }
	for id, p := range c.s.Plans {
		p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), isNew)
		c.s.Plans[id] = p
	}
	var order []string
	for range 40 {
		tasks := c.decide()
		for _, h := range c.s.Spec.Hosts {
			if slices.ContainsFunc(c.s.Plans[h.ID].Steps, isNew) && !slices.Contains(order, h.ID) {
				order = append(order, h.ID)
				want(t, h.ID+" was drained in its slot", c.s.Slots[h.ID].WasDrained, true)
				want(t, "the hosts that have a slot", len(c.s.Slots), 1)
			}
		}
		c.step(tasks)
	}
	want(t, "the order", strings.Join(order, " "), "m1 w1 w2")
}

func TestTheStatusSaysWhatATaskWaitsFor(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.run()
	c.edit(func(s *plan.Spec) { s.Manifests = []plan.Manifest{{Text: "a"}} })
	name := c.decide()[0].String()
	c.o.TasksLack = map[string]string{name: "no image"}
	want(t, "what it waits for", NewDesired(c.s).Summarize(c.o).Waiting, "the task "+name+": no image")
}

// The slot of a worker that is promoted begins before its plan has a control plane, so its way back lacks that step.
func TestARollbackKeepsTheStepsThatAHostHasGainedInItsSlot(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.run()
	c.edit(func(s *plan.Spec) { s.Hosts[1].Role, s.Proxy.HTTP = plan.Master, "http://bad" })
	c.decide()
	c.commit(fsm.SetEtcdMember{HostID: "w1", Member: fsm.EtcdMember{Status: fsm.MemberVoter}})
	c.decide()
	proxy := func() string {
		input, _ := plan.InputOf[plan.ContainerdInput](c.s.Plans["w1"], plan.StartContainerd)
		return input.Proxy.HTTP
	}
	want(t, "the proxy in its slot", proxy(), "http://bad")

	c.failIn("w1", plan.StartContainerd, failuresBeforeRollback)
	want(t, "the proxy after the rollback", proxy(), "")
	_, planned := c.s.Plans["w1"].Step(plan.WriteControlPlane)
	want(t, "its plan has the control plane", planned, true)
}
