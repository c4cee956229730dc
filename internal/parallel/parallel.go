// Package parallel does several pieces of work at once.
package parallel

import (
	"context"

	"k8s.io/client-go/util/workqueue"
)

// Map gives each item's result, in the order of the items. It works on at most limit at a time.
func Map[T, R any](items []T, limit int, work func(T) R) []R {
	results := make([]R, len(items))
	workqueue.ParallelizeUntil(context.Background(), limit, len(items), func(i int) { results[i] = work(items[i]) })
	return results
}

// Race gives the result of the first work to end or, if ctx ends before any, its cause.
// It is for work that cannot be interrupted, such as a read: what has not ended is left running.
func Race[T any](ctx context.Context, works ...func() (T, error)) (none T, _ error) {
	type result struct {
		value T
		err   error
	}
	ended := make(chan result, len(works))
	for _, work := range works {
		go func() {
			value, err := work()
			ended <- result{value, err}
		}()
	}
	select {
	case first := <-ended:
		return first.value, first.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
