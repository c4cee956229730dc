package planner

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func withCIS(s *plan.Spec) { s.Hardened, s.Kubernetes.Profile = true, plan.ProfileCIS }

func TestHardeningReachesOneMasterAtATime(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	c.run()
	for _, change := range []struct {
		edit         func(*plan.Spec)
		line         string
		restartsEtcd bool
	}{
		{func(s *plan.Spec) { s.Hardened = true }, "take the new defaults", false},
		{withCIS, "profile: none -> cis", true},
		{func(s *plan.Spec) { s.Kubernetes.Profile = "" }, "turn the profile cis off", true},
	} {
		before := c.s.Spec
		c.edit(change.edit)
		review, err := ReviewSpec(before, c.s.Spec, nil)
		want(t, "the review's error", err, nil)
		lines := strings.Join(review.Lines(), "\n")
		want(t, change.line+" in "+lines, strings.Contains(lines, change.line), true)
		want(t, "a restart of etcd in "+lines, strings.Contains(lines, "restart etcd"), change.restartsEtcd)
		want(t, "a drain in "+lines, strings.Contains(lines, "drain"), false)
		story := c.run()
		want(t, "the masters that changed in "+story, strings.Count(story, "m"), 3)
		want(t, "a change of several together in "+story, strings.Contains(story, "+"), false)
	}
}

func TestTheOperatorsFlagsOutrankTheHardening(t *testing.T) {
	const enable, disable = "enable-admission-plugins", "disable-admission-plugins"
	for _, c := range []struct{ flag, given, result, want string }{
		{"v", "2", "profiling", "false"},
		{"profiling", "true", "profiling", "true"},
		{"tls-cipher-suites", "A", "tls-cipher-suites", "A"},
		{"v", "2", enable, "NodeRestriction,DenyServiceExternalIPs,EventRateLimit"},
		{enable, "NodeRestriction,EventRateLimit,Other", enable, "DenyServiceExternalIPs,NodeRestriction,EventRateLimit,Other"},
		{disable, "Other, DenyServiceExternalIPs", enable, "NodeRestriction,EventRateLimit"},
		// That plugin does not start without its configuration.
		{"admission-control-config-file", "/etc/own.yaml", enable, "NodeRestriction,DenyServiceExternalIPs"},
	} {
		s := cluster{}
		s.Spec = testSpec(1, 0)
		withCIS(&s.Spec)
		s.Spec.Kubernetes.APIServer.Args = map[string]string{c.flag: c.given}
		want(t, c.result+" beside "+c.flag, s.kubeadmCluster(nil).APIServer.Args[c.result], c.want)
		want(t, "the spec's own flags", len(s.Spec.Kubernetes.APIServer.Args), 1)
	}
}

func TestTheProfilesKubeletFollowsTheVersionAndTheHostsOwnFields(t *testing.T) {
	for version, seccomp := range map[string]bool{"v1.24.17": false, "v1.25.0": true} {
		s := cluster{}
		s.Spec = testSpec(1, 0)
		withCIS(&s.Spec)
		s.Spec.Image.Kubernetes = version
		h := s.Spec.Hosts[0]
		h.Kubelet.Config = plan.Fields{"podPidsLimit": json.RawMessage("77")}
		config := s.kubeletInput(h).Config
		want(t, "seccomp on "+version, strings.Contains(config, "seccompDefault: true"), seccomp)
		want(t, "the host's own limit", strings.Contains(config, "podPidsLimit: 77\n"), true)
	}
}

func TestTheProfileIsRefusedBeforePodSecurityExists(t *testing.T) {
	s := testSpec(1, 0)
	withCIS(&s)
	s.Image.Kubernetes = "v1.22.17"
	_, err := ReviewSpec(plan.Spec{}, s, nil)
	want(t, fmt.Sprint("the refusal in ", err), strings.Contains(fmt.Sprint(err), "profile: cis needs Kubernetes 1.23"), true)
}
