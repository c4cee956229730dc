package daemon

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const settleInterval = 5 * time.Second

// settleMemory gives back at once what an install has used. A worker then allocates little, and its memory is the workloads'.
func settleMemory(ctx context.Context, worker *agent.Agent) {
	for sleep.For(ctx, settleInterval) {
		if worker.Report().AppliedGeneration > 0 {
			debug.FreeOSMemory()
			return
		}
	}
}
