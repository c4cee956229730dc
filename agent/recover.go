package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// recoveringPath exists from the first change of a recovery to its end, so that one cut short can be run again.
const recoveringPath = plan.AgentDir + "/recovering"

func localEtcd() (steps.LocalEtcd, plan.Host, error) {
	stored, _, planErr := record.Load[plan.Plan](planPath)
	j, journalErr := journal.Open(journalPath)
	return steps.Local(j).LocalEtcd(stored), stored.Host, errors.Join(planErr, journalErr)
}

// InspectForRecovery tells what a recovery needs to know of this master.
func InspectForRecovery(ctx context.Context) (api.RecoveryStatus, error) {
	etcd, _, err := localEtcd()
	if err != nil {
		return api.RecoveryStatus{}, err
	}
	return api.RecoveryStatus{
		EtcdIntact:   etcd.Intact(ctx),
		EtcdRevision: etcd.Revision(ctx),
		EtcdHealthy:  etcd.Healthy(ctx),
		Recovering:   host.Local.Exists(recoveringPath),
	}, nil
}

// StageRestore takes the snapshot of a restore that is yet to be committed, if this master could restore it.
func StageRestore(ctx context.Context, snapshot io.Reader, sum string, size int64) error {
	etcd, _, err := localEtcd()
	if err != nil {
		return err
	}
	return etcd.StageRestore(ctx, plan.RestoreDir, snapshot, sum, size)
}

// StandDown takes this master out of the old etcd and the old raft group, whose log
// setLogAside moves. Its agent stays stopped, or the old leader would fill the log again.
func StandDown(ctx context.Context, setLogAside func() error) error {
	return stopAgent(ctx, func(etcd steps.LocalEtcd, _ plan.Host) error {
		if err := forgoRollback(ctx); err != nil {
			return err
		}
		if err := etcd.SetAside(ctx); err != nil {
			return err
		}
		return setLogAside()
	})
}

// Recover makes this master the only member of etcd and, through recoverLog, of the raft group.
func Recover(ctx context.Context, recoverLog func(self plan.Host) error) error {
	return whileStopped(ctx, func(etcd steps.LocalEtcd, self plan.Host) error {
		if err := forgoRollback(ctx); err != nil {
			return err
		}
		if err := etcd.MakeSole(ctx, func() error { return record.Save(recoveringPath, true) }); err != nil {
			return err
		}
		if err := recoverLog(self); err != nil {
			return err
		}
		return os.Remove(recoveringPath)
	})
}

// RebuildLog runs rebuild with this master's raft log closed, and leaves etcd alone.
func RebuildLog(ctx context.Context, rebuild func(self plan.Host) error) error {
	return whileStopped(ctx, func(_ steps.LocalEtcd, self plan.Host) error {
		if err := forgoRollback(ctx); err != nil {
			return err
		}
		return rebuild(self)
	})
}

// forgoRollback finishes any upgrade of the agent, whose copy of the raft log would undo a recovery.
func forgoRollback(ctx context.Context) error {
	return installation.Do(ctx, api.FinishUpgrade, api.UpgradeRequest{})
}

// TryRecovery runs a check that needs this master's raft log closed.
func TryRecovery(ctx context.Context, tryLog func(self plan.Host) error) error {
	return whileStopped(ctx, func(_ steps.LocalEtcd, self plan.Host) error { return tryLog(self) })
}

func whileStopped(ctx context.Context, work func(steps.LocalEtcd, plan.Host) error) error {
	err := stopAgent(ctx, work)
	// The agent must start again even if the work was interrupted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return errors.Join(err, host.Local.Systemd.Start(ctx, units.Agent.Name))
}

func stopAgent(ctx context.Context, then func(steps.LocalEtcd, plan.Host) error) error {
	return exclusively(ctx, func() error {
		if err := host.Local.Systemd.Stop(ctx, units.Agent.Name); err != nil {
			return err
		}
		etcd, self, err := localEtcd()
		if err != nil {
			return err
		}
		return then(etcd, self)
	})
}
