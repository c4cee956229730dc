//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// surviveReboots has hosts come back from a reboot, until the stage ends. It gives a check of how often each has booted since.
func surviveReboots(t *testing.T, hosts ...*lab.Host) (wantBoots func(h *lab.Host, count string)) {
	for _, h := range hosts {
		stop, err := h.SurviveReboots(t.Context())
		check(t, err)
		t.Cleanup(func() { check(t, stop()) })
		sh(t, h, `: >"$1"`, lab.BootLog)
	}
	return func(h *lab.Host, count string) {
		t.Helper()
		wantOutput(t, h, "wc -l <"+lab.BootLog, count)
	}
}

const cordonedNodes = `kubectl get nodes -o jsonpath='{.items[?(@.spec.unschedulable)].metadata.name}'`

// rebootsAWorker needs a last worker that can be drained.
func (s *site) rebootsAWorker(t *testing.T) {
	worker := s.workers[len(s.workers)-1]
	wantBoots := surviveReboots(t, worker)
	reboot := []string{"reboot", worker.IP.String(), "--timeout", "10m", "--run", `echo "it's patched" >>/home/patched`}
	s.expect(t, 0, reboot, "has rebooted 1 host(s)")
	wantBoots(worker, "1")
	wantOutput(t, worker, "cat /home/patched; rm /home/patched", "it's patched")
	holds(t, s.masters[0], `test -z "$(`+cordonedNodes+`)"`)
	holds(t, worker, "systemd-inhibit --list | grep kubelet")
	events := s.seed(t, "events").stdout
	if strings.Contains(events, "patched") {
		t.Errorf("the events show the command:\n%s", events)
	}
}
