package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sealer-seed/sealer/plan"
)

// endingTimeout is how long after a pod's grace period the kubelet of a removed host has to say that the pod has ended.
const endingTimeout = 2 * time.Minute

func (c *Client) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := c.api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", node, err)
	}
	return list.Items, nil
}

// Evict makes one round of evictions from a Node, which disruption budgets may refuse. While pods are left, its
// error is ErrNotYet and names them. It evicts none while the Node has a pod that the options do not let go.
func (c *Client) Evict(ctx context.Context, node string, ready, removed bool, options plan.Drain) error {
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return err
	}
	// With no kubelet to end them, pods that were told to go stay listed. So they do under one that will not, to keep its host in the cluster.
	abandoned := func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && (!ready || (removed && time.Since(pod.DeletionTimestamp.Time) > endingTimeout))
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return staysBehind(pod, options) || abandoned(pod) })
	var blocked, left []string
	for _, pod := range pods {
		if reason := whyNotEvict(pod, options); reason != "" {
			blocked = append(blocked, describe(pod, reason))
		}
	}
	if len(blocked) > 0 {
		return fmt.Errorf("%s still has %s", node, plan.NameSome(blocked))
	}
	for _, pod := range pods {
		reason := "it is ending"
		if pod.DeletionTimestamp == nil {
			if err := ignoreNotFound(c.evict(ctx, pod, options)); err != nil {
				reason = err.Error()
			}
		}
		left = append(left, describe(pod, reason))
	}
	if len(left) > 0 {
		return fmt.Errorf("%w: %s still has %s", ErrNotYet, node, plan.NameSome(left))
	}
	return nil
}

func (c *Client) evict(ctx context.Context, pod corev1.Pod, options plan.Drain) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	if options.GracePeriod >= 0 {
		eviction.DeleteOptions.GracePeriodSeconds = new(int64(options.GracePeriod))
	}
	post := func(body runtime.Object) error {
		// Left to itself, the client waits out a budget's refusal ten times.
		return c.api.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			MaxRetries(0).Body(body).Do(ctx).Error()
	}
	err := post(eviction)
	if apierrors.IsBadRequest(err) {
		// Kubernetes before 1.22.
		return post(&policyv1beta1.Eviction{ObjectMeta: eviction.ObjectMeta, DeleteOptions: eviction.DeleteOptions})
	}
	return err
}

func ofDaemonSet(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// staysBehind is true of static pods, and of the DaemonSets that every host of ours has.
func staysBehind(pod corev1.Pod, options plan.Drain) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	own := pod.Namespace == metav1.NamespaceSystem && slices.Contains([]string{"kube-proxy", "node-local-dns"}, pod.Labels["k8s-app"])
	return static || (ofDaemonSet(pod) && (options.IgnoreDaemonSets || own))
}

func whyNotEvict(pod corev1.Pod, options plan.Drain) string {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil:
		return ""
	case ofDaemonSet(pod):
		return "it belongs to a DaemonSet; set upgrade.drain.ignoreDaemonSets"
	case metav1.GetControllerOf(&pod) == nil && !options.Force:
		return "nothing would start it again; delete it, or set upgrade.drain.force"
	case !options.DeleteLocalData && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }):
		return "its emptyDir would be lost; delete it, or set upgrade.drain.deleteLocalData"
	}
	return ""
}

func describe(pod corev1.Pod, reason string) string {
	return fmt.Sprintf("the pod %s/%s (%s)", pod.Namespace, pod.Name, strings.TrimSuffix(reason, "."))
}
