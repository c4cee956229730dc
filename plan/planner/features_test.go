package planner

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestFeaturesAreNamedOnlyWhileTheyAreOn(t *testing.T) {
	var s plan.Spec
	if names := featuresOf(s); names != nil {
		t.Errorf("with all off: %q", names)
	}
	s.Network = plan.Network{Policy: true, ProxyMode: plan.ProxyNone, PodCIDRv6: netip.MustParsePrefix("fd00::/56")}
	s.LoadBalancer.Addresses = plan.AddressRanges{plan.RangeOf(netip.MustParsePrefix("192.0.2.0/30"))}
	s.Storage.Local = plan.LocalStorage{Enabled: true, Path: "/data"}
	s.Pools = []plan.Pool{{Files: []plan.File{{Path: "/etc/acme.conf"}}}}
	want := []string{"NetworkPolicy", "dual stack", "no kube-proxy", "load balancers", "local volumes in /data", "files"}
	if names := featuresOf(s); !slices.Equal(names, want) {
		t.Errorf("got %q", names)
	}
}
