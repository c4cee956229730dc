package preflight

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

func TestOnlyTheIPVSModeNeedsItsModule(t *testing.T) {
	for mode, want := range map[string]bool{"ipvs": true, "iptables": false, "nftables": false} {
		if got := slices.Contains(neededModules(plan.Network{ProxyMode: mode}), host.IPVS); got != want {
			t.Errorf("proxyMode %s needs ip_vs: %t, want %t", mode, got, want)
		}
	}
}
