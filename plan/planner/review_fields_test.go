package planner

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestTheReviewNamesOnlyTheFieldThatChanges(t *testing.T) {
	for line, edit := range map[string]func(*plan.Spec){
		`upgrade.maxUnavailableWorker: "10%" -> "2"`: func(s *plan.Spec) { s.Upgrade.MaxUnavailableWorker = "2" },
		`upgrade.drain.enabled: true -> false`:       func(s *plan.Spec) { s.Upgrade.Drain.Enabled = false },
		`upgrade.drain.timeout: 120 -> 1000000`:      func(s *plan.Spec) { s.Upgrade.Drain.Timeout = 1e6 },
		`network.proxyMode: unset -> "ipvs"`:         func(s *plan.Spec) { s.Network.ProxyMode = "ipvs" },
		`network.mtu: unset -> 1400`:                 func(s *plan.Spec) { s.Network.MTU = 1400 },
		`dns.upstreams: ["192.0.2.53"] -> unset`:     func(s *plan.Spec) { s.DNS.Upstreams = nil },
		"hostAliases[192.0.2.9].hostnames: unset -> [\"hub\",\"hub.example\"]\nhostAliases[192.0.2.9].ip: unset -> \"192.0.2.9\"": func(s *plan.Spec) {
			s.HostAliases = []plan.HostAlias{{IP: netip.MustParseAddr("192.0.2.9"), Hostnames: []string{"hub", "hub.example"}}}
		},
	} {
		before := testSpec(1, 0)
		before.Upgrade, before.DNS.Upstreams = plan.DefaultUpgrade, []string{"192.0.2.53"}
		next := before
		edit(&next)
		review, err := ReviewSpec(before, next, nil)
		want(t, "the error", err, nil)
		// The lines of addons that follow from it come last.
		fields, _, _ := strings.Cut(strings.Join(review.Cluster, "\n"), "\nupdate ")
		want(t, "the review", fields, line)
	}
}
