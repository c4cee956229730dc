//go:build e2e && chaos

package e2e

import (
	"slices"
	"testing"
)

// TestAliCloudResizes replaces the only master, which has the public address too.
func TestAliCloudResizes(t *testing.T) {
	s := newCloudSite(t, "grow")
	const login = "ssh: {user: ops, passwd: \"Str0ng'enough\"}"
	s.declare(t, login, "masters: {count: 1}", "nodes: {count: 1}")
	s.seed(t, apply...)
	sh(t, s.account.host("grow-master-1"), "kubectl create configmap kept")

	s.declare(t, login, "masters: {count: 1, cpu: 4}", "nodes: {count: 0}")
	s.expect(t, 2, apply, "--prune")
	s.seed(t, prune...)
	if names := s.instances(); !slices.Equal(names, []string{"grow-master-1-r1"}) {
		t.Fatalf("the account has %v", names)
	}
	wantReadyNodes(t, s.client(t, ""), 1)
	sh(t, s.account.host("grow-master-1-r1"), "kubectl get configmap kept")
	s.seed(t, "delete", "--yes")
}
