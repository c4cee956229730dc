package volumes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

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

// watcher makes a pass whenever one of its caches changes.
type watcher struct {
	ctx     context.Context
	changed chan struct{}
	synced  []cache.InformerSynced
}

func newWatcher(ctx context.Context) *watcher {
	return &watcher{ctx: ctx, changed: make(chan struct{}, 1)}
}

// watch caches a resource until the watcher's context ends, and gives the function that lists it. The objects must not be changed.
func watch[P interface {
	*T
	runtime.Object
}, T any](w *watcher, client rest.Interface, resource string, selector fields.Selector) func() []P {
	signal := func(any) { sleep.Wake(w.changed) }
	objects, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, selector),
		ObjectType:    P(new(T)),
		Transform:     trim,
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: signal, DeleteFunc: signal, UpdateFunc: func(before, after any) {
			if node, isNode := after.(*corev1.Node); !isNode || !maps.Equal(node.Annotations, before.(*corev1.Node).Annotations) {
				signal(after)
			}
		}},
	})
	go informer.RunWithContext(w.ctx)
	w.synced = append(w.synced, informer.HasSynced)
	return func() (all []P) {
		for _, object := range objects.List() {
			all = append(all, object.(P))
		}
		return all
	}
}

func trim(object any) (any, error) {
	if node, isNode := object.(*corev1.Node); isNode {
		kept := map[string]string{
			requestsAnnotation: node.Annotations[requestsAnnotation],
			repliesAnnotation:  node.Annotations[repliesAnnotation],
		}
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, Annotations: kept}}, nil
	}
	if meta, has := object.(metav1.Object); has {
		meta.SetManagedFields(nil)
	}
	return object, nil
}

// follow makes passes until one gives an error, or the context ends.
func (w *watcher) follow(pass func() (retry bool, _ error)) error {
	if !cache.WaitForCacheSync(w.ctx.Done(), w.synced...) {
		return w.ctx.Err()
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
		select {
		case <-w.changed:
		case <-time.After(wait):
		case <-w.ctx.Done():
		}
		if !sleep.For(w.ctx, pause) {
			return w.ctx.Err()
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
