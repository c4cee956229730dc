package preflight

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/transport/api"
)

// withRules leaves the host one program: an iptables-save that prints these rules.
func withRules(t *testing.T, rules string) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	script := "#!/bin/sh\nprintf '%s\\n' '*filter' ':FORWARD ACCEPT [0:0]' '" + rules + "' COMMIT\n"
	if err := os.WriteFile(filepath.Join(dir, "iptables-save"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestTheRulesOfAnotherKubernetesAreNamed(t *testing.T) {
	for rules, want := range map[string]string{
		"-A KUBE-SERVICES -j RETURN": "in the chain KUBE-SERVICES",
		"-A cali-FORWARD -j RETURN":  "in the chain cali-FORWARD",
		":KUBE-SERVICES - [0:0]":     "",
	} {
		withRules(t, rules)
		var s inspection
		s.checkOldRules(t.Context())
		if got := s.said(); !strings.Contains(got, want) || len(s.Findings) != min(len(want), 1) {
			t.Errorf("%s: got %q", rules, got)
		}
	}
}

func TestAFilterOfForwardedTrafficIsRefused(t *testing.T) {
	withRules(t, "-A FORWARD -j REJECT")
	var s inspection
	s.request.Network.PodCIDR = netip.MustParsePrefix("100.64.0.0/10")
	s.checkForwarding(t.Context())
	if got := s.said(); !strings.HasPrefix(got, "warning false: the rule `-A FORWARD -j REJECT`") {
		t.Errorf("got %q", got)
	}
}

func TestAPortThatTheIngressWouldTakeMustBeFree(t *testing.T) {
	site, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer site.Close()
	port := site.Addr().(*net.TCPAddr).Port
	s := inspection{PreflightResult: Run(t.Context(), api.PreflightRequest{Installed: true, IngressPorts: []int{port}}, true)}
	if got := s.said(); got != "warning false: TCP port "+strconv.Itoa(port)+" is in use, and the ingress would take it" {
		t.Errorf("got %q", got)
	}
}
