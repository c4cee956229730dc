package planner

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// Its pods, DNS among them, would otherwise stay bound to a Node that never returns.
func TestRecoveryDeletesTheNodesOfDroppedMastersOnce(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	dropped, _ := c.s.Spec.Host("m3")
	var err error
	if c.s, err = c.s.Recovered("m1", []string{"m2"}); err != nil {
		t.Fatal(err)
	}
	c.o.Raft = map[string]bool{"m1": true}
	c.decide()
	c.converge("m1")
	deletes := func(task Task) bool { return task.Kind == plan.DeleteDroppedNodes }
	tasks := c.decide()
	i := slices.IndexFunc(tasks, deletes)
	if i < 0 || !slices.Equal(c.s.DroppedNodes, []string{dropped.NodeName}) {
		t.Fatalf("the tasks are %v, and the dropped Nodes %v", tasks, c.s.DroppedNodes)
	}
	c.finish(tasks[i])
	want(t, "deletes again", slices.ContainsFunc(c.decide(), deletes), false)
}

func TestARebuiltLogRestartsNothing(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	before := c.s
	c.s = c.s.Rebuilt()
	want(t, "the work", c.run(), "")
	for id, was := range before.Plans {
		is := c.s.Plans[id]
		want(t, "whether the plan of "+id+" is newer", is.Stamp.Epoch > was.Stamp.Epoch, true)
		want(t, "whether its steps are the same", values.SameJSON(is.Steps, was.Steps), true)
		want(t, "the epoch by which its kubelet restarts", is.EtcdEpoch(), was.EtcdEpoch())
	}
}

func TestAMasterThatWasRolledBackIsNamedAndRecovered(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	earlier := c.s
	c.edit(func(s *plan.Spec) { s.HostAliases = []plan.HostAlias{{}} })
	c.run()
	ahead := c.s.Plans["w1"]
	c.s = earlier
	c.converge("m1")
	status := NewDesired(c.s).Summarize(c.o)
	want(t, "whether the log is behind", status.LogIsBehind(), true)
	wantText(t, "the worker's error", status.Hosts[1].Error, "sealer-seed recover")

	var err error
	c.s, err = c.s.Recovered("m1", nil)
	c.decide()
	if err != nil || c.s.Plans["w1"].MayFollow(ahead.Stamp, "w1") != nil || NewDesired(c.s).Summarize(c.o).LogIsBehind() {
		t.Errorf("after a recovery its plan is %+v: %v", c.s.Plans["w1"].Stamp, err)
	}
}
