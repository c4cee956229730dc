package kube

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

// cordonAnnotation is on a Node that we have cordoned, and says whether it was schedulable before.
const cordonAnnotation = "sealer.aliyun.com/was-schedulable"

// Nodes reads all Nodes from the API server's cache.
func (c *Client) Nodes(ctx context.Context) (map[string]planner.Node, error) {
	list, err := c.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, fmt.Errorf("list the Nodes: %w", err)
	}
	nodes := make(map[string]planner.Node, len(list.Items))
	for _, node := range list.Items {
		nodes[node.Name] = summarize(&node)
	}
	return nodes, nil
}

// Node reads one Node, and not from a cache.
func (c *Client) Node(ctx context.Context, name string) (planner.Node, error) {
	return c.changeNode(ctx, name, func(*corev1.Node) {})
}

func summarize(node *corev1.Node) planner.Node {
	summary := planner.Node{
		UID:             string(node.UID),
		Registered:      node.CreationTimestamp.Time,
		LabelsAndTaints: plan.LabelsAndTaints{Labels: node.Labels},
		Cordoned:        node.Annotations[cordonAnnotation] != "",
	}
	for _, t := range node.Spec.Taints {
		summary.LabelsAndTaints.Taints = append(summary.LabelsAndTaints.Taints, plan.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
	}
	for _, c := range node.Status.Conditions {
		if c.Type != corev1.NodeReady {
			continue
		}
		summary.Ready, summary.Heartbeat = c.Status == corev1.ConditionTrue, c.LastHeartbeatTime.Time
		if !summary.Ready {
			summary.WhyNotReady = fmt.Sprintf("%.300s", c.Message)
		}
	}
	return summary
}

// ReachKubelet has the API server call a Node's kubelet, as it does for `kubectl logs` and `exec`.
func (c *Client) ReachKubelet(ctx context.Context, name string) error {
	return c.api.CoreV1().RESTClient().Get().Resource("nodes").Name(name).SubResource("proxy").Suffix("healthz", "ping").Do(ctx).Error()
}

// changeNode writes only what change has changed, and gives the Node as it then is.
func (c *Client) changeNode(ctx context.Context, name string, change func(*corev1.Node)) (changed planner.Node, _ error) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		before, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node := before.DeepCopy()
		change(node)
		if !reflect.DeepEqual(before, node) {
			_, err = c.api.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		}
		changed = summarize(node)
		return err
	})
	if err != nil {
		return changed, fmt.Errorf("change the Node %s: %w", name, err)
	}
	return changed, nil
}

// LabelNode replaces our old labels and taints on a Node, and keeps everyone else's.
func (c *Client) LabelNode(ctx context.Context, name string, old, marks plan.LabelsAndTaints) (planner.Node, error) {
	return c.changeNode(ctx, name, func(node *corev1.Node) { replaceLabelsAndTaints(node, old, marks) })
}

// Cordon keeps new pods off a Node or, with false, leaves it as the operator had it.
func (c *Client) Cordon(ctx context.Context, name string, cordoned bool) (planner.Node, error) {
	return c.changeNode(ctx, name, func(node *corev1.Node) {
		wasSchedulable := cmp.Or(node.Annotations[cordonAnnotation], strconv.FormatBool(!node.Spec.Unschedulable))
		if cordoned {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, wasSchedulable)
		} else {
			delete(node.Annotations, cordonAnnotation)
		}
		node.Spec.Unschedulable = cordoned || (node.Spec.Unschedulable && wasSchedulable != "true")
	})
}

// DeleteNode also deletes the Node's pods, which would otherwise count as running for another minute.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	pods, err := c.podsOn(ctx, name)
	if err != nil {
		return err
	}
	if err := ignoreNotFound(c.api.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
		return fmt.Errorf("delete the Node %s: %w", name, err)
	}
	for _, pod := range pods {
		// Kubernetes collects those that stay.
		_ = c.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	}
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func replaceLabelsAndTaints(node *corev1.Node, old, marks plan.LabelsAndTaints) {
	for key := range old.Labels {
		delete(node.Labels, key)
	}
	node.Labels = k8slabels.Merge(node.Labels, marks.Labels)

	ours := slices.Concat(old.Taints, marks.Taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return slices.ContainsFunc(ours, plan.Taint{Key: t.Key, Effect: string(t.Effect)}.Conflicts)
	})
	for _, t := range marks.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
}
