package preflight

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// surveyor is a host on a network where the address that ends in 9 is in use, and no endpoint answers.
func surveyor(t *testing.T, role plan.Role, address string) fleettest.Host {
	h, network := fleettest.NewHost(t, role, address), netip.MustParsePrefix(address+"/24")
	h.Daemon.Answer = func(_ string, input []byte) (output, failure string) {
		request, _ := api.Decode[api.AddressSurvey](input)
		result := api.AddressSurveyResult{InUse: map[netip.Addr]string{}}
		for _, r := range request.Ranges {
			if network.Contains(r.First) {
				result.OnLink = append(result.OnLink, r)
			}
		}
		for _, ip := range request.Probe {
			if network.Contains(ip) && ip.As4()[3] == 9 {
				result.InUse[ip] = "02:00:00:00:00:09"
			}
		}
		if at, err := netip.ParseAddrPort(request.Endpoint); err == nil {
			result.EndpointError, result.EndpointRefused, result.EndpointIPs = "no answer", at.Port() == 443, []netip.Addr{at.Addr()}
		}
		return string(api.Encode(result)), ""
	}
	return h
}

func TestOnlyNewAddressesMustBeUnusedAndOnANetwork(t *testing.T) {
	hosts := fleettest.Hosts(surveyor(t, plan.Master, "192.0.2.1"), surveyor(t, plan.Worker, "198.51.100.1"))
	spec := func(vip, addresses, endpoint string) (s plan.Spec) {
		s.ControlPlaneVIP, _ = netip.ParseAddr(vip)
		if r, err := plan.ParseAddressRange(addresses); err == nil {
			s.LoadBalancer.Addresses = plan.AddressRanges{r}
		}
		s.ControlPlaneEndpoint = endpoint
		return s
	}
	installed := plan.Spec{Hosts: []plan.Host{{}}}
	for name, c := range map[string]struct {
		committed, next plan.Spec
		refusal         string
		warns           bool
	}{
		"free addresses":            {next: spec("192.0.2.10", "198.51.100.16/28", "192.0.2.10:6443")},
		"a VIP in use":              {next: spec("192.0.2.9", "", ""), refusal: "controlPlaneVIP: 192.0.2.9 (by 02:00:00:00:00:09) is in use"},
		"a VIP beside the workers":  {next: spec("198.51.100.10", "", ""), refusal: "198.51.100.10 is on no master's network"},
		"a range in use":            {next: spec("", "198.51.100.8/29", ""), refusal: "198.51.100.9 (by"},
		"a range elsewhere":         {next: spec("", "203.0.113.9", ""), refusal: "203.0.113.9 is on no host's network"},
		"our own VIP":               {committed: spec("192.0.2.9", "", ""), next: spec("192.0.2.9", "", "")},
		"our own range, wider":      {committed: spec("", "192.0.2.9", ""), next: spec("", "192.0.2.8/29", "")},
		"a dead endpoint":           {next: spec("", "", "192.0.2.20:6443"), warns: true},
		"a balancer with no server": {next: spec("", "", "192.0.2.20:443")},
		"the same, once installed":  {committed: installed, next: spec("", "", "192.0.2.20:443"), warns: true},
	} {
		f, notes := fleettest.New(t)
		fleettest.WantError(t, name, RequireAddresses(t.Context(), f, c.committed, c.next, hosts), c.refusal)
		if strings.Contains(notes.String(), "nothing answers") != c.warns {
			t.Errorf("%s: it says %q", name, notes)
		}
	}
}
