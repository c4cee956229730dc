package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sealer-seed/sealer/plan"
)

func TestANodesAgeIsTheAPIServersWord(t *testing.T) {
	node := &corev1.Node{}
	node.CreationTimestamp.Time = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	if got := summarize(node).Registered; !got.Equal(node.CreationTimestamp.Time) {
		t.Errorf("it was registered at %s", got)
	}
}

func TestANodesMarksAreWhatItHasAndNotWhatItsHostSays(t *testing.T) {
	node := &corev1.Node{}
	node.Labels, node.Spec.Taints = labels{"team": "red"}, []corev1.Taint{{Key: "db", Effect: corev1.TaintEffectNoSchedule}}
	node.Annotations = labels{"sealer.aliyun.com/marks.v1": `{"taints":[{"key":"quarantine","effect":"NoSchedule"}]}`}
	if got := summarize(
		node,
	).LabelsAndTaints; !got.Equal(
		plan.LabelsAndTaints{Labels: node.Labels, Taints: []plan.Taint{{Key: "db", Effect: "NoSchedule"}}},
	) {
		t.Errorf("the marks are %+v", got)
	}
}
