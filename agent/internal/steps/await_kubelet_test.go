package steps

import (
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

func TestAKubeletThatExitsAgainAndAgainCrashesEvenWhileItRuns(t *testing.T) {
	var w kubeletWatch
	now := time.Unix(1e9, 0)
	see := func(what string, exits uint32, age time.Duration, want bool) {
		t.Helper()
		if got := w.crashes(host.Process{Runs: age > 0, Age: age, Exits: exits}, now); got != want {
			t.Errorf("%s: crashes is %t", what, got)
		}
	}
	see("exits from before the agent started", 7, time.Second, false)
	see("down", 7, 0, true)
	see("up after one exit", 8, time.Second, false)
	see("up after two", 9, time.Second, true)
	see("settled", 9, plan.KubeletSettles, false)
	see("one more exit, later", 10, time.Second, false)
	w.forgetExits()
	see("new settings", 20, time.Second, false)
	see("systemd counts anew", 0, time.Second, false)
}
