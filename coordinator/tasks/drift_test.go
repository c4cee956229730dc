package tasks

import (
	"context"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

func (a *memoryAPI) Node(_ context.Context, name string) (planner.Node, error) {
	return a.nodes[name], nil
}

func TestOnlyALabelThatIsReallyGoneCountsAsMended(t *testing.T) {
	leader := newLeader(t, 1)
	server := newMemoryAPI(leader, "m1")
	wanted := plan.LabelsAndTaints{Labels: map[string]string{"a": "1", "contested": "1"}}
	must(t, leader.Commit(fsm.SetLabels{HostID: "m1", LabelsAndTaints: wanted}))
	task := planner.Task{Kind: plan.LabelNode, Host: leader.State().Spec.Hosts[0], LabelsAndTaints: wanted}
	task.Spared.Labels = map[string]string{"contested": "1"}
	must(t, leader.run(task))
	server.nodes["m1"] = leader.nodes["m1"]
	must(t, leader.run(task))
	server.wantCalls(t, "label m1 from map[a:1] to map[a:1]")
	if mends := leader.State().Mends; len(mends) != 1 || mends["m1  the label a"].Count != 1 {
		t.Errorf("the mends are %v", mends)
	}
}

func TestTheClustersOwnAddonLeavesAnObjectToTheManifestThatDeclaresIt(t *testing.T) {
	s := newAddonScene(t)
	const path = "/api/v1/namespaces/kube-system/configmaps/" + plan.LoadBalancerObject
	theirs := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + plan.LoadBalancerObject + ", namespace: kube-system, labels: {by: them}}"
	own := planner.Addon{Name: "loadBalancer", Kind: planner.LoadBalancerAddon, Digest: "1"}
	s.edit(func(spec *plan.Spec) { spec.Manifests = []plan.Manifest{{Text: theirs}} })
	must(t, s.run(plan.ApplyAddon, own))
	s.wantNames(plan.LoadBalancerObject)
	must(t, s.applyManifest("a", theirs))
	must(t, s.run(plan.ApplyAddon, own))
	if s.objects[path].GetLabels()["by"] != "them" {
		t.Errorf("the object is %v", s.objects[path])
	}
}
