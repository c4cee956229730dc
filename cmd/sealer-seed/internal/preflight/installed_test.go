package preflight

import (
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestAnInstalledHostIsCheckedOnlyForWhatIsNewThere(t *testing.T) {
	edge := map[string]string{"edge": "yes"}
	spec := func(mode string, labels map[string]string) plan.Spec {
		s := plan.Spec{Network: plan.Network{ProxyMode: mode}, Hosts: []plan.Host{{ID: "w", Role: plan.Worker, Labels: labels}}}
		s.BuiltIns = map[string]plan.Placement{plan.Ingress: {NodeSelector: edge}}
		return s
	}
	for name, c := range map[string]struct {
		committed, next plan.Spec
		ports, ipvs     bool
	}{
		"nothing changes":                 {committed: spec("ipvs", edge), next: spec("ipvs", edge)},
		"the mode becomes nftables":       {committed: spec("ipvs", nil), next: spec("nftables", nil)},
		"the mode becomes ipvs":           {committed: spec("iptables", edge), next: spec("ipvs", edge), ipvs: true},
		"a label brings the ingress here": {committed: spec("ipvs", nil), next: spec("ipvs", edge), ports: true},
	} {
		worker := &fleet.Host{Entry: c.committed.Hosts[0]}
		worker.Role, worker.Labels = plan.Worker, c.next.Hosts[0].Labels
		request, due := newNeeds(worker, c.committed, c.next)
		if due != (c.ports || c.ipvs) || (due && !request.Installed) || (request.IngressPorts != nil) != c.ports ||
			(request.Network.ProxyMode == "ipvs") != c.ipvs {
			t.Errorf("%s: due is %t, for the ports %v and the mode %q", name, due, request.IngressPorts, request.Network.ProxyMode)
		}
	}
}

func TestAnInstalledHostThatCannotLoadIPVSStopsTheChange(t *testing.T) {
	worker := fleettest.NewHost(t, plan.Worker, "192.0.2.1")
	worker.Daemon.Answer = func(_ string, input []byte) (output, failure string) {
		request, _ := api.Decode[api.PreflightRequest](input)
		return string(api.Encode(api.PreflightResult{Findings: []api.Finding{{Problem: "no module for " + request.Network.ProxyMode}}})), ""
	}
	committed := plan.Spec{Hosts: []plan.Host{worker.Entry}}
	next, hosts := committed, fleettest.Hosts(worker)
	fleettest.WantError(t, "no change", RequireInstalled(t.Context(), committed, next, hosts), "")
	next.Network.ProxyMode = "ipvs"
	err := RequireInstalled(t.Context(), committed, next, hosts)
	fleettest.WantError(t, "the change", err, "192.0.2.1: no module for ipvs, so no host was changed")
}
