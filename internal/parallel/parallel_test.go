package parallel

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestMapKeepsTheOrderAndTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, waits := time.Now(), []time.Duration{3 * time.Second, time.Second, 4 * time.Second}
		results := Map(waits, 2, func(d time.Duration) time.Duration {
			time.Sleep(d)
			return d
		})
		if !slices.Equal(results, waits) || time.Since(began) != 5*time.Second {
			t.Errorf("got %v after %v", results, time.Since(began))
		}
	})
}

func TestRaceEndsWithItsFirstWorkOrItsContext(t *testing.T) {
	release, broken := make(chan struct{}), errors.New("broken")
	defer close(release)
	stuck := func() (string, error) {
		<-release
		return "late", nil
	}
	got, err := Race(t.Context(), stuck, func() (string, error) { return "partial", broken })
	if got != "partial" || !errors.Is(err, broken) {
		t.Errorf("beside a work that is stuck: %q, %v", got, err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(broken)
	if got, err := Race(ctx, stuck); got != "" || !errors.Is(err, broken) {
		t.Errorf("after the context has ended: %q, %v", got, err)
	}
}
