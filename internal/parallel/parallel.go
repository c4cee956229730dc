// Package parallel works on the items of a list at once.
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
