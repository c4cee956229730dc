package daemon

import (
	"context"
	"time"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// InspectForRecovery tells what a recovery needs to know of this master.
func InspectForRecovery(ctx context.Context, _ api.None) (api.RecoveryStatus, error) {
	exam, err := agent.InspectForRecovery(ctx)
	if err != nil {
		return exam, err
	}
	exam.Checkpoint, exam.CheckpointIndex = coordinator.CheckpointReach(raftDir)
	// A running agent holds the log's lock.
	if !Running(ctx) {
		exam.LogEmpty = coordinator.LogIsEmpty(raftDir)
		return exam, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	description, _ := Describe(ctx) // an agent that hangs is taken to have its log
	report, err := api.Decode[plan.Report](description.GetReportJson())
	exam.LogEmpty = report.LogEmpty
	return exam, err
}

// RebuildLog starts a new raft group on this master, from its checkpoint.
func RebuildLog(ctx context.Context, _ api.None) error {
	return agent.RebuildLog(ctx, func(self plan.Host) error { return coordinator.RebuildLog(raftDir, self) })
}

// StandDown readies this master to join a cluster that is recovered from another.
func StandDown(ctx context.Context, _ api.None) error {
	return agent.StandDown(ctx, func() error { return coordinator.SetLogAside(raftDir) })
}

// Recover restarts the cluster from this master. The masters in rejoining have stood down.
func Recover(ctx context.Context, rejoining []string) error {
	return agent.Recover(ctx, func(self plan.Host) error { return coordinator.Recover(raftDir, self, rejoining) })
}

// TryRecover says why this master's log could not be recovered, and changes nothing.
func TryRecover(ctx context.Context, _ api.None) error {
	return agent.TryRecovery(ctx, func(self plan.Host) error { return coordinator.TryRecover(raftDir, self) })
}
