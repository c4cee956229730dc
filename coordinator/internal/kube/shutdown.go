package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DeleteShutDownPods deletes the pods of ReplicaSets that a kubelet has ended, or turned away, because its host was shutting down.
// Those of StatefulSets and DaemonSets are deleted by their controllers, a Job counts its own, and a pod with no owner is its user's.
func (c *Client) DeleteShutDownPods(ctx context.Context) error {
	list, err := c.api.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		ResourceVersion: "0", FieldSelector: "status.phase!=Running,status.phase!=Pending,spec.restartPolicy=Always",
	})
	if err != nil {
		return fmt.Errorf("list the pods that have ended: %w", err)
	}
	for _, pod := range list.Items {
		if !isReplica(pod) || !endedByShutdown(pod.Status) || pod.DeletionTimestamp != nil {
			continue
		}
		err := c.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		if ignoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("delete the pod %s/%s, which a shutdown has ended: %w", pod.Namespace, pod.Name, err)
		}
	}
	return nil
}

func isReplica(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "ReplicationController")
}

// endedByShutdown knows the words of each kubelet since 1.21. A pod that exits with 0 may keep them only in a condition.
func endedByShutdown(status corev1.PodStatus) bool {
	const words = "imminent node shutdown"
	inCondition := slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && strings.Contains(c.Message, words)
	})
	ended := status.Phase == corev1.PodFailed || status.Phase == corev1.PodSucceeded
	return ended && (inCondition || strings.Contains(status.Message, words) || status.Reason == "NodeShutdown" || status.Reason == "Shutdown")
}
