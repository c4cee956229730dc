package tasks

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

// upkeep changes etcd, and says in words what it has done.
type upkeep func(job, context.Context, *etcd.Client, plan.EtcdHealth) (string, error)

// asUpkeep asks etcd again first, so that no second member stops.
func asUpkeep(run upkeep) definition {
	return func(j job, ctx context.Context) error {
		health := j.ProbeEtcd(ctx, j.state)
		if len(health.Members) != len(j.state.EtcdMembers) {
			return fmt.Errorf("%w: not every member answers", etcd.ErrNotYet)
		}
		return j.runUpkeep(ctx, health, run)
	}
}

// runUpkeep asks etcd again afterwards, so that no task is done twice.
func (j job) runUpkeep(ctx context.Context, health plan.EtcdHealth, run upkeep) error {
	client, err := j.Etcd(j.state.EtcdVoters())
	if err != nil {
		return err
	}
	defer client.Close()
	defer j.ProbeEtcd(ctx, j.state)
	done, err := run(j, ctx, client, health)
	if err == nil {
		j.NoteRepair(done)
	}
	return err
}

func (job) compactEtcd(ctx context.Context, client *etcd.Client, health plan.EtcdHealth) (string, error) {
	return "compacted etcd's history, as etcd is full", client.Compact(ctx, health.Revision)
}

func (job) disarmEtcd(ctx context.Context, client *etcd.Client, _ plan.EtcdHealth) (string, error) {
	return "cleared etcd's NOSPACE alarm, as it has room again", client.Disarm(ctx, plan.AlarmNoSpace)
}

func (j job) defragmentEtcd(ctx context.Context, client *etcd.Client, health plan.EtcdHealth) (string, error) {
	h, db := j.task.Host, health.Members[j.task.Host.ID]
	_ = etcd.HandOver(ctx, j.Etcd, h) // it only shortens the pause
	done := fmt.Sprintf("defragmented the etcd member of %s, which used %d MiB of its %d MiB", h.Address, db.InUse>>20, db.Size>>20)
	return done, client.Defragment(ctx, h)
}

// clearCorruptAlarm compares the members again first.
func (j job) clearCorruptAlarm(ctx context.Context) error {
	health := j.ProbeEtcd(ctx, j.state)
	if health.Corruption == nil || !planner.MayClearCorruption(j.state, *health.Corruption) {
		return fmt.Errorf("%w: its members are not seen to agree", etcd.ErrNotYet)
	}
	return j.runUpkeep(ctx, health, job.disarmCorrupt)
}

func (job) disarmCorrupt(ctx context.Context, client *etcd.Client, _ plan.EtcdHealth) (string, error) {
	return "cleared etcd's CORRUPT alarm, as all of its members have the same data", client.Disarm(ctx, plan.AlarmCorrupt)
}
