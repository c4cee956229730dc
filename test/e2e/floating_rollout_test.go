//go:build e2e && chaos

package e2e

import (
	"fmt"
	"testing"
)

// TestChaosVIPInARollout wants the holder to have let go of the VIP before its API server's manifest is written.
func TestChaosVIPInARollout(t *testing.T) {
	s := newFloatingSite(t, "roll")
	s.install(t)
	holder := s.awaitHolder(t, s.vip, s.masters...)
	s.declare(t, s.fields("kubernetes: {apiServer: {extraArgs: {event-ttl: 2h}}}")...)
	began := sh(t, holder, "date +%s")
	s.seed(t, apply...)
	const times = `journalctl -u sealer-node --since "@$2" -o short-unix | grep -m 1 "released.*address=$1" | cut -d' ' -f1
stat -c %.6Y /etc/kubernetes/manifests/kube-apiserver.yaml`
	released, written := "", ""
	_, err := fmt.Sscan(sh(t, holder, times, s.vip.String(), began), &released, &written)
	check(t, err)
	// Both have as many digits.
	if released >= written {
		t.Errorf("the VIP was released at %s, and the manifest written at %s", released, written)
	}
	s.awaitOneHolder(t, s.vip)
}
