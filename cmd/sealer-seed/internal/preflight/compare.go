package preflight

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// subject is a host as preflight sets it beside the others. What could not be learnt is zero.
type subject struct {
	*fleet.Host
	// member means that Kubernetes is installed there, so it is only compared with the rest.
	member    bool
	ip        netip.Addr
	nodeName  string
	machineID string
	clock     *clockReading
	// stream is the running connectivity check, if there is one.
	stream *fleet.Stream[api.ConnectivityCheckRequest, api.ConnectivityCheckReply]
	// listening holds the temporary listeners that the host has opened.
	listening []api.Endpoint
}

func subjectOf(h *fleet.Host, member bool) *subject {
	var result api.PreflightResult
	if h.Preflight != nil {
		result = *h.Preflight
	}
	return &subject{
		Host: h, member: member, machineID: h.Entry.Facts.MachineID,
		ip: cmp.Or(h.Entry.IP, result.IP), nodeName: cmp.Or(h.NodeName, h.Entry.NodeName, result.NodeName),
	}
}

// findDuplicates reports what must be unique and is not. Duplicates that are all members are in no install's way.
func findDuplicates(found *Findings, subjects []*subject) {
	find := func(check, remedy string, key func(*subject) string, problem func(key string) string) {
		groups := map[string][]*subject{}
		for _, h := range subjects {
			groups[key(h)] = append(groups[key(h)], h)
		}
		for _, h := range subjects {
			if duplicates := groups[key(h)]; key(h) != "" && len(duplicates) > 1 {
				installed := lists.All(duplicates, func(h *subject) bool { return h.member })
				found.Add(h.Host, api.Finding{Check: check, Problem: problem(key(h)), Remedy: remedy, Warning: installed})
			}
		}
	}
	find("name", "rename a host, or set hostOverrides[].nodeName",
		func(h *subject) string { return h.nodeName },
		func(name string) string { return "these have the same node name " + name })
	find("address", "list each host once, or set hostOverrides[].internalAddress",
		func(h *subject) string { return string(h.ip.AppendTo(nil)) },
		func(ip string) string { return "these have the same address " + ip })
	// The start of an ID tells two sets of clones apart; systemd asks that the whole is not shown.
	find("machine-id", "on all but one, empty /etc/machine-id, remove /var/lib/dbus/machine-id and reboot",
		func(h *subject) string { return h.machineID },
		func(id string) string { return fmt.Sprintf("these have the same machine ID %.8s..., as clones do", id) })
}

// CompareWithUnlisted sets newcomers beside the members that none of the hosts turned out to be.
func (found *Findings) CompareWithUnlisted(committed plan.Spec, hosts, newcomers fleet.Hosts) {
	for _, member := range committed.Hosts {
		if slices.ContainsFunc(hosts, func(h *fleet.Host) bool { return h.Entry.ID == member.ID }) {
			continue
		}
		for _, h := range newcomers {
			switch known := subjectOf(h, false); {
			case known.ip == member.IP:
				found.Add(h, api.Finding{
					Check: "address", Problem: "the host has the address of the member " + member.NodeName + ", but not its agent",
					Remedy: "if it was re-imaged, apply with --replace " + h.Name,
				})
			case known.nodeName == member.NodeName:
				found.Add(h, api.Finding{
					Check: "name", Problem: fmt.Sprintf("the host has the same node name %s as the member at %s", known.nodeName, member.IP),
					Remedy: "rename the host, or set hostOverrides[].nodeName",
				})
			}
		}
	}
}
