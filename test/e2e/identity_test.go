//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// wantIDsBoundToKeys has a worker lose its membership, and ask for a new one under a master's ID, with a master's key, and as itself.
func (s *site) wantIDsBoundToKeys(t *testing.T) {
	master, worker := s.masters[0], s.workers[0]
	const idOf = `grep -o '"id":"[^"]*' /var/lib/sealer/identity.json | cut -d'"' -f4`
	const restartAs = `cd /var/lib/sealer; rm -f membership.json; printf %s "$1" >identity.json; systemctl reset-failed sealer-agent; systemctl restart sealer-agent; printf %s "$2" >identity.json`
	own, ownID, masterID := sh(t, worker, "cat /var/lib/sealer/identity.json"), sh(t, worker, idOf), sh(t, master, idOf)
	enrol := []string{"apply", "--detach"}

	sh(t, worker, restartAs, strings.ReplaceAll(own, ownID, masterID), own)
	s.expect(t, 1, enrol, "the cluster knows it as "+ownID)
	sh(t, worker, restartAs, strings.ReplaceAll(sh(t, master, "cat /var/lib/sealer/identity.json"), masterID, ownID), own)
	s.expect(t, 1, enrol, "the key is not that of agent "+ownID)
	sh(t, worker, "test ! -e /var/lib/sealer/membership.json")

	sh(t, worker, restartAs, own, own)
	s.seed(t, enrol...)
	sh(t, worker, "test -e /var/lib/sealer/membership.json")
	s.awaitReady(t)
}
