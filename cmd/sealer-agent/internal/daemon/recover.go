package daemon

import (
	"context"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/plan"
)

// StandDown readies this master to join a cluster that is recovered from another.
func StandDown(ctx context.Context) error {
	return agent.StandDown(ctx, func() error { return coordinator.SetLogAside(raftDir) })
}

// Recover restarts the cluster from this master. The masters in rejoining have stood down.
func Recover(ctx context.Context, rejoining []string) error {
	return agent.Recover(ctx, func(self plan.Host) error { return coordinator.Recover(raftDir, self, rejoining) })
}

// TryRecover says why this master's log could not be recovered, and changes nothing.
func TryRecover(ctx context.Context) error {
	return agent.TryRecovery(ctx, func(self plan.Host) error { return coordinator.TryRecover(raftDir, self) })
}
