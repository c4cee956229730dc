package seeding

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// notedSkew is where etcd starts to warn.
	notedSkew = time.Second
	// refusedSkew stays well inside the five minutes by which Kubernetes backdates certificates.
	refusedSkew = time.Minute
)

// subject is a host as preflight sets it beside the others. What could not be learnt is zero.
type subject struct {
	*target
	// member means that Kubernetes is installed there, so it is only compared with the rest.
	member            bool
	ip                netip.Addr
	nodeName          string
	machineID         string
	clock             *clockReading
	connectivityCheck *connectivityCheck
	// listening holds the temporary listeners that the host has opened.
	listening []api.Endpoint
}

func subjectOf(t *target, member bool) *subject {
	var result api.PreflightResult
	if t.preflightResult != nil {
		result = *t.preflightResult
	}
	return &subject{
		target: t, member: member, machineID: t.entry.Facts.MachineID,
		ip: cmp.Or(t.entry.IP, result.IP), nodeName: cmp.Or(t.NodeName, t.entry.NodeName, result.NodeName),
	}
}

// findDuplicates reports what must be unique and is not. Duplicates that are all members are in no install's way.
func findDuplicates(found *findings, subjects []*subject) {
	find := func(check, remedy string, key func(*subject) string, problem func(key string) string) {
		groups := map[string][]*subject{}
		for _, h := range subjects {
			groups[key(h)] = append(groups[key(h)], h)
		}
		for _, h := range subjects {
			if duplicates := groups[key(h)]; key(h) != "" && len(duplicates) > 1 {
				installed := !slices.ContainsFunc(duplicates, func(h *subject) bool { return !h.member })
				found.add(h.target, api.Finding{Check: check, Problem: problem(key(h)), Remedy: remedy, Warning: installed})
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

// clockReading says that a host's clock is ahead of this machine's by offset, give or take doubt.
type clockReading struct{ offset, doubt time.Duration }

// readClock knows only that the host looked at its clock at some time between sent and received.
func readClock(sent, host, received time.Time) clockReading {
	doubt := received.Sub(sent) / 2
	return clockReading{offset: host.Sub(sent.Add(doubt)), doubt: doubt}
}

// findSkew compares each clock with the median one, which is a member's if there are members.
// It reports only a skew that no delay of SSH can explain.
func findSkew(found *findings, subjects []*subject) {
	timed := slices.DeleteFunc(slices.Clone(subjects), func(h *subject) bool { return h.clock == nil })
	voters := slices.DeleteFunc(slices.Clone(timed), func(h *subject) bool { return !h.member })
	if len(voters) == 0 {
		voters = slices.Clone(timed)
	}
	if len(voters) == 0 {
		return
	}
	slices.SortStableFunc(voters, func(a, b *subject) int { return cmp.Compare(a.clock.offset, b.clock.offset) })
	// Between two in the middle, this machine's clock decides.
	reference := voters[(len(voters)-1)/2]
	if other := voters[len(voters)/2]; other.clock.offset.Abs() < reference.clock.offset.Abs() {
		reference = other
	}
	for _, h := range timed {
		skew, way := h.clock.offset-reference.clock.offset, "ahead of"
		if skew < 0 {
			way = "behind"
		}
		if certain := skew.Abs() - h.clock.doubt - reference.clock.doubt; certain > notedSkew {
			found.add(h.target, api.Finding{
				Check: "clock", Problem: fmt.Sprintf("the clock is %s %s that of %s", skew.Abs().Round(time.Second), way, reference.Name),
				Remedy:  "have all hosts follow one time source, with chrony or systemd-timesyncd",
				Warning: h.member || certain <= refusedSkew,
			})
		}
	}
}
