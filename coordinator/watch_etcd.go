package coordinator

import (
	"context"
	"reflect"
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
	for ctx.Err() == nil {
		interval := sweepInterval
		if state := t.State(); !state.APIOpen {
			t.noteEtcd(plan.EtcdHealth{Unprobed: true})
		} else if t.ProbeEtcd(ctx, state).Error == "" {
			interval = etcdProbeInterval
		}
		sleep.For(ctx, interval)
	}
}

func (t *leaderTerm) ProbeEtcd(ctx context.Context, state fsm.State) (health plan.EtcdHealth) {
	t.probingEtcd.Lock()
	defer t.probingEtcd.Unlock()
	ctx, cancel := context.WithTimeout(ctx, pollDeadline)
	defer cancel()
	voters := state.StayingEtcdVoters()
	if client, err := etcd.Connect(voters); err != nil {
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
