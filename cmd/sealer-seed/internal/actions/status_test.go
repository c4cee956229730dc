package actions

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestStatusHasTheNewLeaderWhileTheOldOneIsFrozen(t *testing.T) {
	frozen, follower := fleettest.NewHost(t, plan.Master, "192.0.2.1"), fleettest.NewHost(t, plan.Master, "192.0.2.2")
	frozen.Daemon.Delay, follower.Daemon.LeaderlessCalls = time.Minute, 1
	// This is less than a view may take.
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
	defer cancel()
	if v, err := leaderView(ctx, fleettest.Hosts(frozen, follower)); err != nil || v.Gateway != follower.Host {
		t.Errorf("got %v", err)
	}
}

func TestStatusDoesNotWaitOnceEveryMasterHasAnswered(t *testing.T) {
	survivor := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	survivor.Daemon.LeaderlessCalls = 1
	if _, err := leaderView(t.Context(), fleettest.Hosts(survivor)); err == nil {
		t.Error("it asked again")
	}
}

// soleMaster answers a probe.
func soleMaster(t *testing.T) fleettest.Host {
	m := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	m.Info.MemberList = fleettest.MemberListAt(1, m.Entry)
	return m.Replies(fleettest.Probed(m.Info), "")
}

func TestStatusHasALeaderThatWasElectedWhileTheHostsWereAsked(t *testing.T) {
	m := soleMaster(t)
	m.Daemon.LeaderlessCalls, m.Daemon.Spec.Name, m.Daemon.Status.Quorum = 1, "demo", true
	if status, err := Status(t.Context(), "demo", fleettest.Hosts(m)); err != nil || !status.Quorum {
		t.Errorf("quorum is %t, and it waits for %q: %v", status.Quorum, status.Waiting, err)
	}
}

func TestStatusSaysWhyAnAgentCannotStart(t *testing.T) {
	const cause = "a file cannot be read"
	for failure, info := range map[string]api.AgentInfo{cause: {Damaged: true}, "": {StartFailure: cause}} {
		w := fleettest.NewHost(t, plan.Worker, "192.0.2.2").Replies(string(api.Encode(info)), failure)
		_, err := w.Connect(t.Context())
		fleettest.WantError(t, "the login", err, "")
		statuses := []plan.HostStatus{{Address: w.Name, Unreachable: true, Error: "check that the host is on"}}
		explainSilence(t.Context(), fleettest.Hosts(w), statuses)
		if statuses[0].Error != cannotStart+cause {
			t.Errorf("of %+v it says %q", info, statuses[0].Error)
		}
	}
}

func TestWithoutALeaderCommandsNameRecover(t *testing.T) {
	const remedy = "run `sealer-seed recover`"
	m := soleMaster(t)
	m.Daemon.LeaderlessCalls = 1 << 30
	hosts := fleettest.Hosts(m)
	if status, err := Status(t.Context(), "demo", hosts); err != nil || !strings.Contains(fmt.Sprint(status.Warnings), remedy) {
		t.Errorf("status warns of %q: %v", status.Warnings, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The wait is cut short, as by --timeout, once it has asked again.
	go func() {
		for before := m.Daemon.Asked.Load(); m.Daemon.Asked.Load() < before+2 && ctx.Err() == nil; {
			sleep.For(ctx, time.Millisecond)
		}
		cancel()
	}()
	_, err := hosts.AwaitView(ctx)
	fleettest.WantError(t, "a wait that is cut short", err, remedy)
	_, err = fleettest.Hosts().AwaitView(t.Context())
	fleettest.WantError(t, "a wait that is given up", err, remedy)
}
