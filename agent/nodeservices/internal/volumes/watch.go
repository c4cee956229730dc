package volumes

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	callTimeout = 30 * time.Second
	// pause bounds how often a stream of changes makes a pass.
	pause = 100 * time.Millisecond
	// A pass that leaves work undone is repeated after firstRetry, and then ever less often.
	firstRetry, slowestRetry = time.Second, 30 * time.Second
	// refreshInterval renews Events, which the API keeps for an hour.
	refreshInterval = 20 * time.Minute
)

// watchAll follows every object of a resource, of which most is read.
func watchAll[T any, P interface {
	*T
	runtime.Object
	metav1.Object
}](w *apiclient.Watcher, group rest.Interface, resource string) func() []P {
	return apiclient.Watch(w, group, apiclient.Objects{Resource: resource}, apiclient.WithoutManagedFields[P])
}

// watchNodes follows every Node, or the one that is named. Only a change of their requests or replies makes a pass.
func watchNodes(w *apiclient.Watcher, client kubernetes.Interface, name string) func() []*corev1.Node {
	return apiclient.Watch(w, client.CoreV1().RESTClient(), apiclient.Objects{Resource: "nodes", Name: name}, trimNode)
}

func trimNode(node *corev1.Node) *corev1.Node {
	kept := map[string]string{requestsAnnotation: node.Annotations[requestsAnnotation], repliesAnnotation: node.Annotations[repliesAnnotation]}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Annotations: kept}}
}

// follow makes a pass whenever what is watched changes, until one gives an error, or ctx ends.
func follow(ctx context.Context, w *apiclient.Watcher, pass func() (retry bool, _ error)) error {
	if err := w.AwaitSync(ctx); err != nil {
		return err
	}
	for backoff := firstRetry; ; {
		retry, err := pass()
		if err != nil {
			return err
		}
		wait := refreshInterval
		if retry {
			wait, backoff = backoff, min(2*backoff, slowestRetry)
		} else {
			backoff = firstRetry
		}
		if !sleep.Until(ctx, w.Changed(), wait) || !sleep.For(ctx, pause) {
			return ctx.Err()
		}
	}
}

// annotate gives a Node an annotation, unless it has it.
func annotate(ctx context.Context, client kubernetes.Interface, node *corev1.Node, key, value string) error {
	if node.Annotations[key] == value {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, annotationPatch("", key, value), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("annotate the Node %s: %w", node.Name, err)
	}
	return nil
}

// annotationPatch removes the annotation if the value is empty. With a resource version, it applies only to that one.
func annotationPatch(resourceVersion, key, value string) []byte {
	annotations := map[string]any{key: nil}
	if value != "" {
		annotations[key] = value
	}
	metadata := map[string]any{"annotations": annotations}
	if resourceVersion != "" {
		metadata["resourceVersion"] = resourceVersion
	}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata}) // it holds only strings
	return patch
}

// shorten keeps a text small enough for an annotation or an Event.
func shorten(text string) string {
	const longest = 800
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
