package plan

import (
	"net/netip"
	"strings"
	"testing"
)

func TestTheReviewNamesOnlyTheFieldThatChanges(t *testing.T) {
	for line, edit := range map[string]func(*Spec){
		`upgrade.maxUnavailableWorker: "10%" -> "2"`: func(s *Spec) { s.Upgrade.MaxUnavailableWorker = "2" },
		`upgrade.drain.enabled: true -> false`:       func(s *Spec) { s.Upgrade.Drain.Enabled = false },
		`upgrade.drain.timeout: 120 -> 1000000`:      func(s *Spec) { s.Upgrade.Drain.Timeout = 1e6 },
		`network.proxyMode: "" -> "ipvs"`:            func(s *Spec) { s.Network.ProxyMode = "ipvs" },
		`network.mtu: unset -> 1400`:                 func(s *Spec) { s.Network.MTU = 1400 },
		`dns.upstreams: ["192.0.2.53"] -> unset`:     func(s *Spec) { s.DNS.Upstreams = nil },
		`hostAliases: "" -> "192.0.2.9 hub hub.example"`: func(s *Spec) {
			s.HostAliases = []HostAlias{{IP: netip.MustParseAddr("192.0.2.9"), Hostnames: []string{"hub", "hub.example"}}}
		},
	} {
		before := testSpec(1, 0)
		before.Upgrade, before.DNS.Upstreams = DefaultUpgrade, []string{"192.0.2.53"}
		next := before
		edit(&next)
		review, err := ReviewSpec(before, next, nil)
		want(t, "the error", err, nil)
		// The lines of addons that follow from it come last.
		fields, _, _ := strings.Cut(strings.Join(review.Cluster, "\n"), "\nupdate ")
		want(t, "the review", fields, line)
	}
}
