// Package sleep waits without outliving a context.
package sleep

import (
	"context"
	"math"
	"time"
)

// For waits for d, and reports false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool { return Until(ctx, nil, d) }

// Until is For, but ends early when wake signals or is closed.
func Until(ctx context.Context, wake <-chan struct{}, longest time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-wake:
	case <-time.After(longest):
	}
	return true
}

// UntilWoken is Until with no limit.
func UntilWoken(ctx context.Context, wake <-chan struct{}) bool {
	return Until(ctx, wake, math.MaxInt64)
}

// Wake signals on a channel with a buffer of one, unless a signal is waiting there already.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// While waits until a cheap condition is false, and reports whether that came before ctx ended.
func While(ctx context.Context, condition func() bool) bool {
	for condition() {
		if !For(ctx, 200*time.Millisecond) {
			return false
		}
	}
	return true
}
