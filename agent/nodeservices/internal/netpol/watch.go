package netpol

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan/lists"
)

// retryInterval does not grow, as an informer's does. Once the API is back the kubelet starts pods, which are shut until they are known.
const retryInterval = time.Second

// watched holds the API's objects of one kind, each trimmed to a T. Unlike an apiclient.Watcher, it tells why it cannot
// list them, never lists from a server that lags, and retries at a steady pace.
type watched[T metav1.Object] struct {
	cache.Store
	trim    cache.TransformFunc
	changed chan<- struct{}

	mu      sync.Mutex
	listed  bool
	failure error
}

// resource is a typed client whose lists are of the type L.
type resource[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// startWatch follows the objects that match a field selector until ctx ends. It signals whenever what is kept of them changes.
func startWatch[O any, T metav1.Object, L runtime.Object](
	ctx context.Context, client resource[L], fields string, trim func(*O) T, changed chan<- struct{},
) *watched[T] {
	w := &watched[T]{changed: changed, trim: func(object any) (any, error) {
		if whole, ok := object.(*O); ok {
			return trim(whole), nil
		}
		return object, nil
	}}
	w.Store = cache.NewStore(cache.MetaNamespaceKeyFunc, cache.WithTransformer(w.trim))
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// With a version, a server that lags could undo rules that are in force.
			options.FieldSelector, options.ResourceVersion = fields, ""
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fields
			return client.Watch(ctx, options)
		},
	}
	// The library would log every try.
	ctx = klog.NewContext(ctx, klog.Logger{})
	go func() {
		for first := true; first || sleep.For(ctx, wait.Jitter(retryInterval, 0.2)); first = false {
			// A new reflector starts from no version, so it also follows an etcd that was rolled back.
			reflector := cache.NewReflectorWithOptions(source, new(O), w, cache.ReflectorOptions{Backoff: &wait.Backoff{Duration: retryInterval}})
			if err := reflector.ListAndWatchWithContext(ctx); err != nil {
				w.note(func() { w.failure = fmt.Errorf("ask the API: %w", err) })
			}
		}
	}()
	return w
}

func (w *watched[T]) note(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	sleep.Wake(w.changed)
}

// state says whether the objects have ever been listed, and why the last try has failed.
func (w *watched[T]) state() (listed bool, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.listed, w.failure
}

// objects are in the order of their names.
func (w *watched[T]) objects() []T {
	objects := lists.Map(w.List(), func(object any) T { return object.(T) })
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

// Transformer has the reflector trim objects as they stream in.
func (w *watched[T]) Transformer() cache.TransformFunc { return w.trim }

// Add implements cache.ReflectorStore.
func (w *watched[T]) Add(object any) error { return w.Update(object) }

// Update implements cache.ReflectorStore. Most updates are of fields that are not kept.
func (w *watched[T]) Update(object any) error {
	trimmed, _ := w.trim(object) // it never fails
	if old, _, _ := w.Get(trimmed); reflect.DeepEqual(old, trimmed) {
		return nil
	}
	defer sleep.Wake(w.changed)
	return w.Store.Update(trimmed)
}

// Delete implements cache.ReflectorStore.
func (w *watched[T]) Delete(object any) error {
	defer sleep.Wake(w.changed)
	return w.Store.Delete(object)
}

// Replace implements cache.ReflectorStore.
func (w *watched[T]) Replace(objects []any, version string) error {
	err := w.Store.Replace(objects, version)
	w.note(func() { w.listed, w.failure = err == nil, err })
	return err
}
