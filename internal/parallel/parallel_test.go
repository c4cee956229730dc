package parallel

import (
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
