package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestANodesAgeIsTheAPIServersWord(t *testing.T) {
	node := &corev1.Node{}
	node.CreationTimestamp.Time = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	if got := summarize(node).Registered; !got.Equal(node.CreationTimestamp.Time) {
		t.Errorf("it was registered at %s", got)
	}
}
