package coordinator

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const etcdProbeInterval = 5 * time.Second

// watchEtcd keeps etcd's health in view from when the API opens.
func (t *leaderTerm) watchEtcd(ctx context.Context) {
	for {
		interval := sweepInterval
		if state := t.machine.state(); !state.APIOpen {
			t.noteEtcd(plan.EtcdHealth{Unprobed: true})
		} else if t.probeEtcd(ctx, state).Error == "" {
			interval = etcdProbeInterval
		}
		if !sleep.For(ctx, interval) {
			return
		}
	}
}

func (t *leaderTerm) probeEtcd(ctx context.Context, state fsm.State) (health plan.EtcdHealth) {
	t.probingEtcd.Lock()
	defer t.probingEtcd.Unlock()
	ctx, cancel := context.WithTimeout(ctx, pollDeadline)
	defer cancel()
	voters := stayingVoters(state)
	if client, err := connectEtcd(voters); err != nil {
		health.Error = err.Error()
	} else {
		health = client.Health(ctx, voters, planner.EtcdQuota(state.Spec))
		client.Close()
	}
	t.noteEtcd(health)
	return health
}

func (t *leaderTerm) noteEtcd(health plan.EtcdHealth) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !reflect.DeepEqual(health, t.etcd) {
		t.nudge()
	}
	t.etcd = health
}

// stayingVoters leaves out a member that leaves, which would not live to answer.
func stayingVoters(state fsm.State) []plan.Host {
	return slices.DeleteFunc(state.EtcdVoters(), func(h plan.Host) bool { return state.Slots[h.ID].Stage == fsm.Detaching })
}

// runEtcdUpkeep asks etcd again before and after, so that no second member stops, and no task is done twice.
func (t *leaderTerm) runEtcdUpkeep(ctx context.Context, state fsm.State, task planner.Task) error {
	health := t.probeEtcd(ctx, state)
	if len(health.Members) != len(state.EtcdMembers) {
		return fmt.Errorf("%w: not every member answers", etcd.ErrNotYet)
	}
	client, err := connectEtcd(state.EtcdVoters())
	if err != nil {
		return err
	}
	defer client.Close()
	defer t.probeEtcd(ctx, state)
	event := plan.Event{Time: time.Now().UTC(), Kind: plan.EventRepair}
	switch task.Kind {
	case plan.CompactEtcd:
		event.Text, err = "compacted etcd's history, as etcd is full", client.Compact(ctx, health.Revision)
	case plan.DisarmEtcd:
		event.Text, err = "cleared etcd's NOSPACE alarm, as it has room again", client.Disarm(ctx, plan.AlarmNoSpace)
	default:
		_ = etcd.HandOver(ctx, task.Host) // it only shortens the pause
		db := health.Members[task.Host.ID]
		event.Text = fmt.Sprintf(
			"defragmented the etcd member of %s, which used %d MiB of its %d MiB",
			task.Host.Address,
			db.InUse>>20,
			db.Size>>20,
		)
		err = client.Defragment(ctx, task.Host)
	}
	if err == nil {
		t.config.HostHistory.Event(event)
	}
	return err
}

// clearCorruptAlarm compares the members again first.
func (t *leaderTerm) clearCorruptAlarm(ctx context.Context, state fsm.State) error {
	if found := t.probeEtcd(ctx, state).Corruption; found == nil || !planner.MayClearCorruption(state, *found) {
		return fmt.Errorf("%w: its members are not seen to agree", etcd.ErrNotYet)
	}
	client, err := connectEtcd(state.EtcdVoters())
	if err != nil {
		return err
	}
	defer client.Close()
	defer t.probeEtcd(ctx, state)
	if err := client.Disarm(ctx, plan.AlarmCorrupt); err != nil {
		return err
	}
	t.config.HostHistory.Event(
		plan.Event{
			Time: time.Now().UTC(),
			Kind: plan.EventRepair,
			Text: "cleared etcd's CORRUPT alarm, as all of its members have the same data",
		},
	)
	return nil
}
