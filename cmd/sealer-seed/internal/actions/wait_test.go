package actions

import (
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

func TestWhenAWaitEndsAndWhomItBlames(t *testing.T) {
	done := plan.HostStatus{ID: "a", Address: "192.0.2.1", Done: true}
	failing := plan.HostStatus{ID: "b", Address: "192.0.2.2", NodeName: "two", Failure: &plan.Failure{}, Error: "disk full"}
	retrying := plan.HostStatus{ID: "b", Address: "192.0.2.2", NodeName: "two"}
	crashed := plan.HostStatus{ID: "b", Failure: &plan.Failure{Step: string(plan.AwaitAPI)}, Error: "no such file"}
	silent := plan.HostStatus{ID: "c", Address: "192.0.2.3", NodeName: "three", Unreachable: true, Error: "no report"}
	starting := plan.HostStatus{ID: "f", Activity: string(plan.AwaitAPI)}
	fetching := func(bytes int64) plan.HostStatus { return plan.HostStatus{ID: "d", Fetched: bytes} }
	overdue := func(bytes int64) plan.HostStatus {
		return plan.HostStatus{ID: "d", Fetched: bytes, Failure: &plan.Failure{}}
	}
	rollback := func(stage plan.RollbackStage) plan.HostStatus {
		return plan.HostStatus{ID: "e", Rollback: stage, Failure: &plan.Failure{}, Error: "its own error"}
	}
	settled := func(hosts ...plan.HostStatus) plan.Status { return plan.Status{Settled: true, Hosts: hosts} }
	taskFails := plan.Status{
		Leader:  "192.0.2.1",
		Hosts:   []plan.HostStatus{done},
		Failure: &plan.Failure{Step: "install-dns", Message: "refused"},
	}

	type look struct {
		at     time.Duration
		status plan.Status
	}
	// The wait must go on at every look but the last.
	for _, c := range []struct {
		name  string
		looks []look
		blame []string
	}{
		{"all done", []look{{0, settled(done)}}, nil},
		{"the leader has work left", []look{{0, plan.Status{Hosts: []plan.HostStatus{done}}}, {time.Hour, settled(done)}}, nil},
		{"slowness is no failure", []look{{0, settled(fetching(1))}, {time.Hour, settled(fetching(1))}, {2 * time.Hour, settled(done)}}, nil},
		{"a silent host is named at once when the rest are done", []look{{0, settled(done, silent)}}, []string{"192.0.2.3 (three): no report"}},
		{"a failure must last", []look{
			{0, settled(done, failing)}, {failureTimeout - 1, settled(done, failing)}, {failureTimeout, settled(done, failing)},
		}, []string{"192.0.2.2 (two): disk full"}},
		{"a failure that ends starts its time anew", []look{
			{0, settled(failing)}, {time.Second, settled(retrying)}, {failureTimeout, settled(failing)}, {2 * failureTimeout, settled(failing)},
		}, []string{"disk full"}},
		{"a component that was down before gets the time to restart", []look{
			{0, settled(crashed)}, {restartTimeout - 1, settled(crashed)}, {restartTimeout, settled(crashed)},
		}, []string{"no such file"}},
		{"one that goes down meanwhile does not", []look{
			{0, settled(retrying)}, {1, settled(crashed)}, {1 + failureTimeout, settled(crashed)},
		}, []string{"no such file"}},
		{"a stuck host waits while another moves", []look{
			{0, settled(silent, fetching(1))}, {stallTimeout, settled(silent, fetching(2))},
			{2*stallTimeout - 1, settled(silent, fetching(2))}, {2 * stallTimeout, settled(silent, fetching(2))},
		}, []string{"no report"}},
		{"a control plane that is still starting gets longer", []look{
			{0, settled(silent, starting)}, {startTimeout - 1, settled(silent, starting)}, {startTimeout, settled(silent, starting)},
		}, []string{"no report"}},
		{"a slow fetch is not stuck while bytes arrive", []look{
			{0, settled(overdue(1))}, {time.Hour, settled(overdue(2))}, {2 * time.Hour, settled(done)},
		}, nil},
		{"a rollback is waited for, and then named at once", []look{
			{0, settled(rollback(plan.RollbackPending))}, {time.Hour, settled(rollback(plan.RollbackPending))}, {time.Hour + 1, settled(rollback(plan.RollbackDone), retrying)},
		}, []string{"its own error"}},
		{"every stuck host is named", []look{{0, settled(failing, silent)}, {failureTimeout, settled(failing, silent)}}, []string{"disk full", "no report"}},
		{"a task of the leader keeps failing", []look{
			{0, taskFails}, {failureTimeout, taskFails}, {stallTimeout, taskFails},
		}, []string{"the leader 192.0.2.1: step install-dns failed: refused"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var j judge
			var err error
			for i, l := range c.looks {
				var over bool
				if over, err = j.verdict(l.status, time.Unix(1e9, 0).Add(l.at)); over != (i == len(c.looks)-1) {
					t.Fatalf("at %s: over is %t, with %v", l.at, over, err)
				}
			}
			if (err != nil) != (c.blame != nil) {
				t.Fatalf("got %v, want %q", err, c.blame)
			}
			for _, want := range c.blame {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("%q lacks %q", err, want)
				}
			}
		})
	}
}
