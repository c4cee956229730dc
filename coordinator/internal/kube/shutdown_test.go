package kube

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// The reasons and messages are those of the kubelet's package nodeshutdown.
func TestOnlyReplicasThatAShutdownHasEndedAreDeleted(t *testing.T) {
	const message = "Pod was terminated in response to imminent node shutdown."
	terminated := corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Terminated", Message: message}
	disrupted := []corev1.PodCondition{{Type: corev1.DisruptionTarget, Message: message}}
	var pods corev1.PodList
	add := func(name, owner string, status corev1.PodStatus) {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "shop"}, Status: status}
		if owner != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}
		}
		pods.Items = append(pods.Items, pod)
	}
	add("terminated", "ReplicaSet", terminated)
	add("completed", "ReplicaSet", corev1.PodStatus{Phase: corev1.PodSucceeded, Conditions: disrupted})
	add("rejected", "ReplicaSet", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "NodeShutdown"})
	add("still-running", "ReplicaSet", corev1.PodStatus{Phase: corev1.PodRunning, Conditions: disrupted})
	add("evicted", "ReplicaSet", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"})
	add("of-a-job", "Job", terminated)
	add("bare", "", terminated)
	deletions := make(chan string, len(pods.Items))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			deletions <- path.Base(r.URL.Path)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(pods)
	}))
	defer server.Close()
	client := Client{api: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
	err := client.DeleteShutDownPods(t.Context())
	close(deletions)
	var deleted []string
	for name := range deletions {
		deleted = append(deleted, name)
	}
	if err != nil || !slices.Equal(deleted, []string{"terminated", "completed", "rejected"}) {
		t.Errorf("deleted %v: %v", deleted, err)
	}
}
