package daemon

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/internal/pause"
)

// The heap is a few megabytes, so at Go's default a handful of chunks would start a collection.
// An installed worker allocates little, and its memory is the workloads'.
const (
	busyGCPercent    = 300
	settledGCPercent = 100
	settleInterval   = 5 * time.Second
)

// settleMemory gives back the headroom that an install needs, once that is over.
func settleMemory(ctx context.Context, worker *agent.Agent) {
	for pause.For(ctx, settleInterval) {
		if worker.Report().AppliedGeneration > 0 {
			debug.SetGCPercent(settledGCPercent)
			debug.FreeOSMemory()
			return
		}
	}
}
