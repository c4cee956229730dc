package kube

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/sealer-seed/sealer/plan"
)

type labels = map[string]string

func mark(t *testing.T, node *corev1.Node, old, marks plan.LabelsAndTaints, wantLabels labels, wantTaints ...string) {
	t.Helper()
	replaceLabelsAndTaints(node, old, marks)
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	if !maps.Equal(node.Labels, wantLabels) || !slices.Equal(taints, wantTaints) {
		t.Errorf("got %v and %v, want %v and %v", node.Labels, taints, wantLabels, wantTaints)
	}
}

func TestReplaceMarksKeepsWhatOthersSet(t *testing.T) {
	node := &corev1.Node{}
	node.Labels, node.Annotations = labels{"team": "red"}, labels{"note": "theirs"}
	// It shares a key with one of ours, but not the effect.
	node.Spec.Taints = []corev1.Taint{{Key: "db", Value: "theirs", Effect: corev1.TaintEffectNoExecute}}
	const theirs = "db=theirs:NoExecute"

	first := plan.LabelsAndTaints{
		Labels: labels{"disk": "ssd", "tier": "web"},
		Taints: []plan.Taint{{Key: "db", Value: "1", Effect: "NoSchedule"}, {Key: "gpu", Effect: "NoSchedule"}},
	}
	for range 2 {
		mark(
			t,
			node,
			plan.LabelsAndTaints{},
			first,
			labels{"team": "red", "disk": "ssd", "tier": "web"},
			theirs,
			"db=1:NoSchedule",
			"gpu:NoSchedule",
		)
	}
	node.Labels["later"] = "theirs"
	second := plan.LabelsAndTaints{Labels: labels{"disk": "hdd"}, Taints: []plan.Taint{{Key: "db", Value: "2", Effect: "NoSchedule"}}}
	mark(t, node, first, second, labels{"team": "red", "later": "theirs", "disk": "hdd"}, theirs, "db=2:NoSchedule")
	mark(t, node, second, plan.LabelsAndTaints{}, labels{"team": "red", "later": "theirs"}, theirs)
	if node.Annotations["note"] != "theirs" {
		t.Errorf("annotations %v", node.Annotations)
	}
}

func TestATaintFromRegistrationIsNotDoubled(t *testing.T) {
	node := &corev1.Node{}
	node.Spec.Taints = []corev1.Taint{{Key: "db", Value: "old", Effect: corev1.TaintEffectNoSchedule}}
	mark(
		t,
		node,
		plan.LabelsAndTaints{},
		plan.LabelsAndTaints{Labels: labels{"a": ""}, Taints: []plan.Taint{{Key: "db", Value: "new", Effect: "NoSchedule"}}},
		labels{"a": ""},
		"db=new:NoSchedule",
	)
}

func TestWhatAHostWritesOnItsNodeRemovesNothing(t *testing.T) {
	node := &corev1.Node{}
	node.Labels = labels{"team": "red"}
	node.Annotations = labels{"sealer.aliyun.com/marks.v1": `{"labels":{"team":"red"},"taints":[{"key":"quarantine","effect":"NoSchedule"}]}`}
	node.Spec.Taints = []corev1.Taint{{Key: "quarantine", Effect: corev1.TaintEffectNoSchedule}}
	mark(
		t,
		node,
		plan.LabelsAndTaints{},
		plan.LabelsAndTaints{Labels: labels{"a": "b"}},
		labels{"team": "red", "a": "b"},
		"quarantine:NoSchedule",
	)
}

func TestOnlyATrueReadyConditionCounts(t *testing.T) {
	for condition, want := range map[corev1.NodeCondition]bool{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue}:        true,
		{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}:     false,
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}: false,
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{condition}}}
		if summarize(node).Ready != want {
			t.Errorf("%s=%s: want %v", condition.Type, condition.Status, want)
		}
	}
}

func TestAnEndpointIsReadyUnlessItSaysOtherwise(t *testing.T) {
	slice := func(ready ...*bool) (s discoveryv1.EndpointSlice) {
		for _, r := range ready {
			s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{Conditions: discoveryv1.EndpointConditions{Ready: r}})
		}
		return s
	}
	yes, no := true, false
	if hasReadyEndpoint(slice()) || hasReadyEndpoint(slice(&no)) {
		t.Error("found a ready endpoint where there is none")
	}
	if !hasReadyEndpoint(slice(&no, &yes)) || !hasReadyEndpoint(slice(nil)) {
		t.Error("missed a ready endpoint")
	}
}
