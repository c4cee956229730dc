//go:build e2e && chaos

package e2e

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

const failingCleanScript = `---
kind: Plugin
metadata: {name: clean}
spec: {type: SHELL, action: PreClean, on: %s, data: 'test ! -e /home/busy || { echo the volume is busy; exit 1; }'}
`

// TestHostsThatDoNotGoQuietly removes a paused worker, one that is off, and one whose uninstall fails, and demotes a master.
func TestHostsThatDoNotGoQuietly(t *testing.T) {
	s := newSite(t, "going", 2, 3)
	master, demoted, paused, off, failing := s.masters[0], s.masters[1], s.workers[0], s.workers[1], s.workers[2]
	declare := func(t *testing.T) {
		// With a schedule, the first archive would land in the share that is mounted below.
		s.declare(t, "upgrade: {maxUnavailableWorker: 3}", "backup: {interval: 0}")
		s.addDocuments(t, fmt.Sprintf(failingCleanScript, failing.IP))
	}
	declare(t)
	s.seed(t, apply...)
	sh(t, paused, "sealer-agent pause")
	sh(t, failing, "touch /home/busy")
	sh(
		t,
		demoted,
		"mkdir -p /home/share /var/lib/sealer/backups; touch /home/share/other.backup; mount --bind /home/share /var/lib/sealer/backups",
	)
	check(t, off.PowerOff(t.Context()))
	s.awaitHostError(t, off, "has not reported")
	holds(t, master, `kubectl wait --for condition=Ready=Unknown "node/$1"`, off.Name)

	stage(t, "all leave, and apply names those that are not clean", func(t *testing.T) {
		s.masters, s.workers = s.masters[:1], []*lab.Host{demoted}
		declare(t)
		s.expect(
			t,
			1,
			prune,
			paused.IP.String()+" has left the cluster, but still holds",
			"the volume is busy",
			off.IP.String()+" did not answer",
		)
		wantReadyNodes(t, s.client(t, ""), 2)
		wantOutput(t, demoted, "ls /home/share /etc/kubernetes/pki | xargs", "/etc/kubernetes/pki: ca.crt /home/share: other.backup")
	})
	stage(t, "a host that was off gets no Node when it returns", func(t *testing.T) {
		check(t, off.PowerOn(t.Context()))
		// The kubelet does not log the API's reason. This is its message for a refusal, and not for a server that is out of reach.
		holds(t, off, "journalctl -u kubelet | grep 'Unable to register node with API server, error getting existing node'")
		wantReadyNodes(t, s.client(t, ""), 2)
	})
	stage(t, "once it is clean it joins again", func(t *testing.T) {
		reimage(t, off, s.status(t).ClusterID)
		s.workers = append(s.workers, off)
		declare(t)
		s.seed(t, apply...)
		wantReadyNodes(t, s.client(t, ""), 3)
	})
}
