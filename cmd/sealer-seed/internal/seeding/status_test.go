package seeding

import (
	"context"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

func TestStatusHasTheNewLeaderWhileTheOldOneIsFrozen(t *testing.T) {
	frozen, follower := newAnsweringHost(t, plan.Master, "192.0.2.1"), newAnsweringHost(t, plan.Master, "192.0.2.2")
	frozen.daemon.delay, follower.daemon.leaderlessCalls = time.Minute, 1
	ctx, cancel := context.WithTimeout(t.Context(), viewDeadline/2)
	defer cancel()
	if v, err := sessionOf(frozen, follower).leaderView(ctx); err != nil || v.gateway != follower.target {
		t.Errorf("got %v", err)
	}
}

func TestStatusDoesNotWaitOnceEveryMasterHasAnswered(t *testing.T) {
	survivor := newAnsweringHost(t, plan.Master, "192.0.2.1")
	survivor.daemon.leaderlessCalls = 1
	if _, err := sessionOf(survivor).leaderView(t.Context()); err == nil {
		t.Error("it asked again")
	}
}
