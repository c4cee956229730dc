package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/sealer-seed/sealer/plan"
)

// marksAnnotation records which of a Node's labels and taints are ours to remove.
const marksAnnotation = "sealer.aliyun.com/marks.v1"

// Nodes reads all Nodes from the API server's cache.
func (c *Client) Nodes(ctx context.Context) (map[string]plan.Node, error) {
	list, err := c.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, fmt.Errorf("list the Nodes: %w", err)
	}
	nodes := make(map[string]plan.Node, len(list.Items))
	for i := range list.Items {
		node := &list.Items[i]
		nodes[node.Name] = plan.Node{Marks: marksOf(node), Ready: slices.ContainsFunc(node.Status.Conditions, isReady)}
	}
	return nodes, nil
}

// NodeReady reports whether a Node is known to be Ready.
func (c *Client) NodeReady(ctx context.Context, name string) bool {
	node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	return err == nil && slices.ContainsFunc(node.Status.Conditions, isReady)
}

func isReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}

// marksOf treats a missing or mangled annotation as no marks, so they are set again.
func marksOf(node *corev1.Node) plan.Marks {
	var marks plan.Marks
	if json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &marks) != nil {
		return plan.Marks{}
	}
	return marks
}

// MarkNode replaces our labels and taints on a Node, and keeps everyone else's.
func (c *Client) MarkNode(ctx context.Context, name string, marks plan.Marks) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if err := replaceMarks(node, marks); err != nil {
			return err
		}
		_, err = c.api.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("label the Node %s: %w", name, err)
	}
	return nil
}

func replaceMarks(node *corev1.Node, marks plan.Marks) error {
	old := marksOf(node)
	labels := map[string]string{}
	maps.Copy(labels, node.Labels)
	for key := range old.Labels {
		delete(labels, key)
	}
	maps.Copy(labels, marks.Labels)
	node.Labels = labels

	ours := slices.Concat(old.Taints, marks.Taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return slices.ContainsFunc(ours, plan.Taint{Key: t.Key, Effect: string(t.Effect)}.SameSlot)
	})
	for _, t := range marks.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}

	record, err := json.Marshal(marks)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, marksAnnotation, string(record))
	return err
}
