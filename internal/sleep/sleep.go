// Package sleep waits without outliving a context.
package sleep

import (
	"context"
	"time"
)

// For waits for d, and reports false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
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
