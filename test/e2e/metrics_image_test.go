//go:build e2e && chaos

package e2e

import (
	"strings"
	"testing"
)

// TestAMirrorWithoutMetricsServerOnlyCostsAWarning needs no host: apply builds the image first, and the missing password then stops it.
func TestAMirrorWithoutMetricsServerOnlyCostsAWarning(t *testing.T) {
	s := newLaptop(t, "nometrics")
	s.useMirror(t, gather(t, kubernetes))
	s.ownStore(t)
	s.declare(t, "provider: CONTAINER", "masters: {count: 1}", "nodes: {count: 0}", "ssh: {passwd: {fromEnv: UNSET_IN_THE_LAB}}")
	s.expect(t, 2, apply, "warning: the image is built without metrics-server", "UNSET_IN_THE_LAB")
	if listed := s.expect(t, 0, []string{"inspect", "kubernetes:" + kubernetes}, "kube-proxy").stdout; strings.Contains(listed, "metrics") {
		t.Errorf("the image has:\n%s", listed)
	}
}
