package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANodeHasTheHeartbeatOfItsReadyCondition(t *testing.T) {
	beat := time.Unix(1e9, 0)
	node := summarize(&corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(beat)},
		{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse, LastHeartbeatTime: metav1.NewTime(beat.Add(time.Hour))},
	}}})
	if !node.Ready || !node.Heartbeat.Equal(beat) {
		t.Errorf("got %+v", node)
	}
}
