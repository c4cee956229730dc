package seeding

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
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
		// By then a target's entry is that of the next spec.
		worker := &target{entry: c.next.Hosts[0]}
		worker.Role, worker.Labels = worker.entry.Role, worker.entry.Labels
		request, due := worker.newNeeds(c.committed, c.next)
		if due != (c.ports || c.ipvs) || (due && !request.Installed) || (request.IngressPorts != nil) != c.ports ||
			(request.Network.ProxyMode == "ipvs") != c.ipvs {
			t.Errorf("%s: due is %t, for the ports %v and the mode %q", name, due, request.IngressPorts, request.Network.ProxyMode)
		}
	}
}
