//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

// keepEdits is the annotation with which an object's edits last.
const keepEdits = plan.DriftAnnotation + "=" + plan.DriftIgnored

// awaitPlan waits until the lines of a plan have all the words.
func (s *site) awaitPlan(t *testing.T, words ...string) {
	t.Helper()
	eventually(t, "the plan says so", func() error { return lacking(s.seed(t, "plan").stdout, words) })
}

func (s *site) awaitEvents(t *testing.T, words ...string) {
	t.Helper()
	eventually(t, "the events say so", func() error { return lacking(s.seed(t, "events", "-o", "json").stdout, words) })
}

func lacking(text string, words []string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is missing from:\n%s", word, text)
		}
	}
	return nil
}

// mendsOwnDrift changes nothing that the cluster misses for a minute.
func (s *site) mendsOwnDrift(t *testing.T) {
	master := s.masters[0]
	const role, label = "ClusterRole " + plan.NetworkPolicyRole, "the label node-role.kubernetes.io/control-plane"
	s.seed(t, "pause")
	sh(t, master, `kubectl delete clusterrole "$1"; kubectl label node "$2" node-role.kubernetes.io/control-plane-
kubectl -n kube-system label --overwrite daemonset/kube-proxy deployment/coredns k8s-app=other`, plan.NetworkPolicyRole, master.Name)
	s.awaitPlan(t, role+" (network.policy) was deleted", "Node "+master.Name+" differs in "+label,
		"kube-system/kube-proxy (kube-proxy) differs in .metadata.labels.k8s-app", "kube-system/coredns (CoreDNS) differs in")
	s.seed(t, "resume")
	s.awaitEvents(t, role+" (network.policy) was deleted", "put back "+label, "kube-proxy (kube-proxy) differs", "coredns (CoreDNS) differs")
	sh(
		t,
		master,
		`kubectl get clusterrole "$1"; kubectl get node "$2" --show-labels | grep control-plane=`,
		plan.NetworkPolicyRole,
		master.Name,
	)
	wantOutput(
		t,
		master,
		"kubectl -n kube-system get daemonset/kube-proxy deployment/coredns -o 'jsonpath={.items[*].metadata.labels.k8s-app}'",
		"kube-proxy kube-dns",
	)
	s.awaitPlan(t, "No changes.")
	s.awaitReady(t)
}
