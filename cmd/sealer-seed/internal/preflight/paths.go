package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// choosePeers pairs every host with the masters, and each worker with the next, so
// that the work grows with the hosts and not with their pairs. Two members are never paired.
func choosePeers(subjects []*subject) map[*subject][]*subject {
	var masters, workers []*subject
	for _, h := range subjects {
		if h.stream == nil || !h.ip.IsValid() {
			continue
		}
		if h.Role == plan.Master {
			masters = append(masters, h)
		} else {
			workers = append(workers, h)
		}
	}
	peers := map[*subject][]*subject{}
	pair := func(a, b *subject) {
		if a.ip != b.ip && (!a.member || !b.member) && !slices.Contains(peers[a], b) {
			peers[a], peers[b] = append(peers[a], b), append(peers[b], a)
		}
	}
	for _, h := range slices.Concat(masters, workers) {
		for _, master := range masters {
			pair(h, master)
		}
	}
	for i, h := range workers {
		pair(h, workers[(i+1)%len(workers)])
	}
	return peers
}

// endpointsFor lists where a client of this role can try the host. A member opens no
// listener: its running TCP services stand in, and its UDP goes untried.
func (h *subject) endpointsFor(client plan.Role, network plan.Network) []api.Endpoint {
	var endpoints []api.Endpoint
	for _, port := range api.ClusterPorts(h.Role, client, network) {
		if listener, found := lists.Find(h.listening, func(e api.Endpoint) bool { return e.Port == port }); found {
			endpoints = append(endpoints, api.Endpoint{IP: h.ip, Port: port, Token: listener.Token})
		} else if h.member && port.Protocol == "tcp" {
			endpoints = append(endpoints, api.Endpoint{IP: h.ip, Port: port})
		}
	}
	return endpoints
}

func (h *subject) tryPaths(found *Findings, network plan.Network, peers []*subject) error {
	var request api.ConnectivityCheckRequest
	for _, peer := range peers {
		request.Reach = append(request.Reach, peer.endpointsFor(h.Role, network)...)
	}
	reply, err := h.ask(request)
	if err != nil {
		return err
	}
	outcomes := reply.Outcomes
	for _, peer := range peers {
		endpoints := peer.endpointsFor(h.Role, network)
		found.Add(h.Host, judgePath(h, peer, endpoints, outcomes)...)
		outcomes = outcomes[len(endpoints):]
	}
	return nil
}

// judgePath gives a finding for each way in which ports failed.
func judgePath(client, server *subject, endpoints []api.Endpoint, outcomes []api.Outcome) []api.Finding {
	var order []api.Outcome
	ports := map[api.Outcome][]string{}
	for i, endpoint := range endpoints {
		if outcome := outcomes[i]; outcome != api.Reached {
			ports[outcome] = append(ports[outcome], endpoint.Port.String())
			if len(ports[outcome]) == 1 {
				order = append(order, outcome)
			}
		}
	}
	where := server.Name
	if where != server.ip.String() {
		where += " (" + server.ip.String() + ")"
	}
	installedWorker := func(h *subject) bool { return h.member && h.Role != plan.Master }
	var found []api.Finding
	for _, outcome := range order {
		f := api.Finding{
			Check: "paths", Problem: fmt.Sprintf("cannot reach %s on %s: %s", where, strings.Join(ports[outcome], ", "), outcome),
			Remedy: "allow that in the packet filters and security groups between them, or pick another network with network.nodeCIDR",
			// An ailing worker holds up no other host.
			Warning: installedWorker(client) || installedWorker(server),
		}
		if server.member && outcome == api.Refused {
			f.Remedy, f.Warning = "see `sealer-seed status`; if that host is healthy, a packet filter rejects these ports", true
		}
		found = append(found, f)
	}
	return found
}

// firewallNotice says what install will do to a firewall.
func firewallNotice(name string, role plan.Role, network plan.Network) api.Finding {
	ports := lists.Map(api.ClusterPorts(role, plan.Master, network), api.Port.String)
	return api.Finding{
		Check: "firewall", Problem: name + " is active, so the paths to this host were not tried", Warning: true,
		Remedy: fmt.Sprintf("nothing; apply opens %s and lets in %s, and delete undoes that", strings.Join(ports, ", "), network.PodRanges()),
	}
}
