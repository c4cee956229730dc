//go:build e2e

package e2e

import (
	"sync"
	"testing"
)

// A cluster spends much of its time waiting, so a large one runs beside a small one. Two cores carry no more than that.
var largeCluster, smallCluster sync.Mutex

// runAs waits until no other test has a cluster of that size. In `make chaos` clusters are larger, and each runs alone.
func runAs(t *testing.T, size *sync.Mutex) {
	t.Helper()
	if thorough {
		return
	}
	t.Parallel()
	size.Lock()
	t.Log("its turn has come")
	t.Cleanup(size.Unlock)
}
