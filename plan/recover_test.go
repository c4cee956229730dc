package plan

import (
	"slices"
	"testing"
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
	deletes := func(task Task) bool { return task.Kind == DeleteDroppedNodes }
	tasks := c.decide()
	i := slices.IndexFunc(tasks, deletes)
	if i < 0 || !slices.Equal(c.s.DroppedNodes, []string{dropped.NodeName}) {
		t.Fatalf("the tasks are %v, and the dropped Nodes %v", tasks, c.s.DroppedNodes)
	}
	c.finish(tasks[i])
	want(t, "deletes again", slices.ContainsFunc(c.decide(), deletes), false)
}
