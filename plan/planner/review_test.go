package planner

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestReviewSpecRefuses(t *testing.T) {
	for refusal, edit := range map[string]func(*plan.Spec){
		"metadata.name cannot change":   func(s *plan.Spec) { s.Name = "other" },
		"dataRoot cannot change":        func(s *plan.Spec) { s.DataRoot = "/data" },
		"is a downgrade":                func(s *plan.Spec) { s.Image.Kubernetes = "v1.34.2" },
		"first upgrade to v1.35":        func(s *plan.Spec) { s.Image.Kubernetes = "v1.36.0" },
		"--addon ingress":               func(s *plan.Spec) { s.BuiltIns = map[string]plan.Placement{plan.Ingress: {}} },
		"lacks the chart shop":          func(s *plan.Spec) { s.Charts = []plan.Chart{{Name: "shop"}} },
		"network.podCIDR cannot change": func(s *plan.Spec) { s.Network.PodCIDR = netip.MustParsePrefix("10.244.0.0/16") },
		"network.plugin cannot change":  func(s *plan.Spec) { s.Network.Plugin = plan.PluginNone },
		"nothing to stage":              func(s *plan.Spec) { s.StageOnly = true },
		"neither keeps nor removes":     func(s *plan.Spec) { s.Hosts = s.Hosts[:1] },
		"add --replace 192.0.2.2": func(s *plan.Spec) {
			s.Hosts = append(s.Hosts, s.Hosts[1])
			s.Hosts[1].ID, s.Hosts[2].Removal = "fresh", plan.Removed
		},
		"the role of":               func(s *plan.Spec) { s.Hosts[0].Role, s.Hosts[1].Role = plan.Worker, plan.Master },
		"the node name of":          func(s *plan.Spec) { s.Hosts[1].NodeName = "other" },
		"has no master":             func(s *plan.Spec) { s.Hosts = s.Hosts[1:] },
		"the same agent ID":         func(s *plan.Spec) { s.Hosts = append(s.Hosts, s.Hosts[1]) },
		"inside podCIDR or svcCIDR": func(s *plan.Spec) { s.Hosts[1].IP = netip.MustParseAddr("10.96.0.9") },
	} {
		next := testSpec(1, 1)
		edit(&next)
		if _, err := ReviewSpec(testSpec(1, 1), next, nil); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("want %q, got %v", refusal, err)
		}
	}
}

func TestReviewSpecAcceptsAReplacement(t *testing.T) {
	next := testSpec(1, 1)
	next.Hosts[1].ID, next.Hosts[1].Replaces = "fresh", "w1"
	review, err := ReviewSpec(testSpec(1, 1), next, nil)
	want(t, "the error", err, nil)
	want(
		t,
		"the review",
		strings.Join(review.Lines(), "\n"),
		"192.0.2.2 (node w1): retire its old agent, place the agent, fetch the image, install the runtime and join",
	)
}
