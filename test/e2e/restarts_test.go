//go:build e2e && chaos

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// restarted names, by host, the programs that do not run as they did before the work.
func (s *site) restarted(t *testing.T, work func()) map[*lab.Host][]string {
	t.Helper()
	running := func() map[*lab.Host][]string {
		all := map[*lab.Host][]string{}
		for _, h := range s.hosts() {
			// A program that the agent starts has the agent's name until it is loaded, so only systemd's children count as agents.
			processes := sh(t, h, `ps -eo comm=,pid=,ppid= | grep -E '^(kube|etcd|coredns|containerd |sealer-agent .* 1$)' | grep -v kubectl`)
			for line := range strings.Lines(processes) {
				all[h] = append(all[h], strings.Join(strings.Fields(line), " "))
			}
		}
		return all
	}
	before, gone := running(), map[*lab.Host][]string{}
	work()
	for h, after := range running() {
		for _, process := range before[h] {
			if !slices.Contains(after, process) {
				gone[h] = append(gone[h], strings.Fields(process)[0])
			}
		}
	}
	return gone
}

// wantRestarts takes the number of hosts for each program.
func (s *site) wantRestarts(t *testing.T, want map[string]int, work func()) {
	t.Helper()
	got := map[string]int{}
	for _, programs := range s.restarted(t, work) {
		for _, program := range programs {
			got[program]++
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("restarted %v, want %v", got, want)
	}
}
