//go:build e2e && chaos

package e2e

import (
	"fmt"
	"testing"
)

func TestChaosDisasters(t *testing.T) {
	s := newSite(t, "disasters", 1, 1)
	s.declare(t)
	s.seed(t, apply...)
	master, worker := s.masters[0], s.workers[0]
	startWeb(t, master, "ping", worker.Name)
	sh(t, master, "kubectl create secret generic kept --from-literal=word=first")
	const readSecret = "kubectl get secret kept -o jsonpath='{.data.word}' | base64 -d"

	stage(t, "a lost raft log is rebuilt, and nothing restarts", func(t *testing.T) {
		running := func() string {
			return sh(t, master, "pgrep -x 'etcd|kube-apiserver|kubelet'; sha256sum /etc/kubernetes/pki/ca.key") +
				sh(t, master, `kubectl get pod ping -o jsonpath=' {.status.containerStatuses[0].containerID} '`) + sh(t, worker, "pgrep -x kubelet")
		}
		before := running()
		sh(t, master, "systemctl stop sealer-agent; rm -r /var/lib/sealer/raft; systemctl start sealer-agent")
		s.expect(t, 0, []string{"status"}, "lost its raft log", "sealer-seed recover")
		s.expect(t, 1, apply, "lost its raft log", "sealer-seed recover")
		s.expect(t, 0, []string{"backup", "-o", "logless.backup"}, "may lack any change of the spec")
		s.expect(t, 1, []string{"restore", "--yes", "-i", "logless.backup"}, "lost its raft log", "sealer-seed recover")
		s.expect(t, 2, []string{"recover"}, "--yes")
		s.expect(t, 0, []string{"recover", "--yes"}, "rebuilding the raft log")
		s.expect(t, 0, []string{"plan"}, "No changes.")

		s.declare(t, fmt.Sprintf("hostOverrides: [{address: %s, labels: {log: rebuilt}}]", worker.IP))
		s.seed(t, apply...)
		wantOutput(t, master, "kubectl get nodes -l log=rebuilt -o name", "node/"+worker.Name)
		wantOutput(t, master, readSecret, "first")
		if after := running(); after != before {
			t.Errorf("the processes and the CA were %q, and are %q", before, after)
		}
	})

	stage(t, "a backup is taken while etcd does not answer, and restores", func(t *testing.T) {
		s.seed(t, "pause", master.IP.String())
		sh(t, master, "rm /etc/kubernetes/manifests/etcd.yaml")
		holds(t, master, `test -z "$(pgrep -x etcd)"`)
		s.expect(t, 0, []string{"backup", "-o", "stopped.backup"}, "may lack the writes", "database file")
		restore := []string{"restore", "--timeout", "15m", "--yes", "-i", "stopped.backup"}
		s.expect(t, 1, restore, "is paused", "has not begun")

		s.seed(t, "resume", master.IP.String())
		holds(t, master, "kubectl delete secret kept --ignore-not-found")
		s.awaitReady(t)
		s.expect(t, 0, restore, "may lack the writes")
		wantOutput(t, master, readSecret, "first")
		s.expect(t, 0, []string{"events"}, "paused this host", "the raft log was rebuilt")
	})
}
