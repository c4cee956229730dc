package apiclient

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Watcher keeps trimmed copies of the API's objects until its context ends. Its informers retry ever more slowly, and only log errors.
type Watcher struct {
	ctx     context.Context
	changed chan struct{}
	synced  []cache.InformerSynced
}

// NewWatcher watches nothing until it is given to Watch.
func NewWatcher(ctx context.Context) *Watcher {
	return &Watcher{ctx: ctx, changed: make(chan struct{}, 1)}
}

// Changed signals when what is kept of any object has changed.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// AwaitSync waits until everything has been listed once, or ctx ends.
func (w *Watcher) AwaitSync(ctx context.Context) error {
	if !cache.WaitForCacheSync(ctx.Done(), w.synced...) {
		return ctx.Err()
	}
	return nil
}

// Objects are all of a resource, unless Namespace or Name narrows them.
type Objects struct{ Resource, Namespace, Name string }

// Watch follows objects through their API group's REST client, and gives the function that lists them. They must not be changed.
// trim gives what to keep of one, and may get its own result again.
func Watch[T any, P interface {
	*T
	runtime.Object
}](w *Watcher, group cache.Getter, objects Objects, trim func(P) P) (list func() []P) {
	selector := fields.Everything()
	if objects.Name != "" {
		selector = fields.OneTermEqualSelector(metav1.ObjectNameField, objects.Name)
	}
	wake := func(any) { sleep.Wake(w.changed) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(group, objects.Resource, objects.Namespace, selector),
		ObjectType:    P(new(T)),
		Transform: func(object any) (any, error) {
			if whole, ok := object.(P); ok {
				return trim(whole), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(before, after any) {
			if !reflect.DeepEqual(before, after) {
				wake(after)
			}
		}},
	})
	go informer.RunWithContext(w.ctx)
	w.synced = append(w.synced, informer.HasSynced)
	return func() []P { return lists.Map(store.List(), func(object any) P { return object.(P) }) }
}

// WithoutManagedFields is the trim for objects of which most is read.
func WithoutManagedFields[P metav1.Object](object P) P {
	object.SetManagedFields(nil)
	return object
}
