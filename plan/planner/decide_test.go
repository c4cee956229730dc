package planner

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestBarriersOpenInOrder(t *testing.T) {
	spec := testSpec(3, 1)
	spec.StageOnly = true
	c := bootstrapped(t, spec)
	want(t, "the tasks while staging", len(c.decide()), 0)
	want(t, "a staged host's barrier", c.s.Plans["m1"].Awaits, plan.BarrierInstall)

	c.edit(func(s *plan.Spec) { s.StageOnly = false })
	want(t, "the first task", c.decide()[0].Kind, plan.CreatePKI)
	want(t, "the barrier", c.s.Plans["m1"].Awaits, plan.BarrierPKI)

	c.commit(fsm.OpenPKI{KubernetesCA: "CA"})
	c.decide()
	_, founds := c.s.Plans["m1"].Step(plan.BootstrapEtcd)
	want(t, "founding", founds, true)
	c.converge("m1")
	want(t, "the tasks with one master of three", len(c.decide()), 0)
	c.converge("m2")
	want(t, "the task with two", c.decide()[0].Kind, plan.IdentifyEtcd)

	c.commit(fsm.RecordEtcd{ClusterID: 7, MemberIDs: map[string]uint64{"m1": 1, "m2": 2, "m3": 3}})
	publish := c.decide()[0]
	_, founds = c.s.Plans["m3"].Step(plan.BootstrapEtcd)
	want(t, "founding once etcd is recorded", founds, false)
	want(t, "the worker's barrier", c.s.Plans["w1"].Awaits, plan.BarrierAPI)

	c.commit(fsm.FinishTask{Kind: publish.Kind, Digest: publish.Digest})
	c.decide()
	want(t, "the worker's barrier at the end", c.s.Plans["w1"].Awaits, "")
}

func TestALateWorkerHoldsUpNobody(t *testing.T) {
	c := installed(t, testSpec(1, 2), "w2")
	for _, h := range NewDesired(c.s).Summarize(c.o).Hosts {
		want(t, h.ID+" being ready", h.Ready, h.ID != "w2")
	}
	want(t, "settled", NewDesired(c.s).Summarize(c.o).Settled, true)
	want(t, "the late worker's barrier", c.s.Plans["w2"].Awaits, "")
}
