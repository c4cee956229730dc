package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// someSubjects gives hosts h0, h1 and so on, that differ in everything.
func someSubjects(masters, workers int) []*subject {
	var all []*subject
	ip := netip.MustParseAddr("192.0.2.0")
	for i := range masters + workers {
		ip = ip.Next()
		h := &subject{
			Host:      &fleet.Host{},
			ip:        ip,
			nodeName:  fmt.Sprint("n", i),
			machineID: fmt.Sprint("id", i),
			stream:    &fleet.Stream[api.ConnectivityCheckRequest, api.ConnectivityCheckReply]{},
		}
		h.Name, h.Role = fmt.Sprint("h", i), plan.Worker
		if i < masters {
			h.Role = plan.Master
		}
		all = append(all, h)
	}
	return all
}

func TestSkew(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		clocks  []*clockReading
		members []int
		want    []string
	}{
		"only the laptop is wrong": {clocks: []*clockReading{{time.Hour, 0}, {time.Hour + s/2, 0}}},
		"a slow link explains it":  {clocks: []*clockReading{{0, s}, {0, s}, {5 * s, 3 * s}}},
		"no clock was read":        {clocks: []*clockReading{nil, nil}},
		"the odd ones are named": {
			clocks: []*clockReading{{3 * s, 0}, {0, 0}, nil, {-8 * time.Hour, s}},
			want:   []string{"error clock h3: the clock is 8h0m0s behind that of h1", "warning clock h0: the clock is 3s ahead of that of h1"},
		},
		"the laptop decides between two": {
			clocks: []*clockReading{{-90 * s, 0}, {0, 0}},
			want:   []string{"error clock h0: the clock is 1m30s behind that of h1"},
		},
		"members set the time": {
			clocks: []*clockReading{{90 * s, 0}, {0, 0}, {0, 0}}, members: []int{0},
			want: []string{"error clock h1, h2: the clock is 1m30s behind that of h0"},
		},
		"a member's clock stops no install": {
			clocks: []*clockReading{{0, 0}, {time.Hour, 0}, {0, 0}}, members: []int{0, 1},
			want: []string{"warning clock h1: the clock is 1h0m0s ahead of that of h0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			subjects, found := someSubjects(0, len(c.clocks)), &Findings{}
			for i, h := range subjects {
				h.clock, h.member = c.clocks[i], slices.Contains(c.members, i)
			}
			findSkew(found, subjects)
			wantTable(t, found, subjects, c.want...)
		})
	}
}

func TestClockReadingHoldsTheTruth(t *testing.T) {
	const skew, roundTrip = 7 * time.Second, 4 * time.Second
	sent := time.Unix(1e9, 0)
	for _, outward := range []time.Duration{0, time.Second, roundTrip} {
		r := readClock(sent, sent.Add(outward+skew), sent.Add(roundTrip))
		if (r.offset-skew).Abs() > r.doubt || r.doubt != roundTrip/2 {
			t.Errorf("with %s on the way out: %+v", outward, r)
		}
	}
}

func TestDuplicates(t *testing.T) {
	h, found := someSubjects(1, 7), &Findings{}
	h[0].member, h[1].member = true, true
	h[1].machineID = h[0].machineID
	h[2].nodeName = h[0].nodeName
	h[3].machineID, h[4].machineID, h[4].ip = "0123456789abcdef", "0123456789abcdef", h[5].ip
	*h[6], *h[7] = subject{Host: h[6].Host}, subject{Host: h[7].Host}
	findDuplicates(found, h)
	wantTable(t, found, h,
		"error name h0, h2: these have the same node name n0",
		"error machine-id h3, h4: these have the same machine ID 01234567..., as clones do",
		"error address h4, h5: these have the same address 192.0.2.6",
		"warning machine-id h0, h1: these have the same machine ID id0..., as clones do")
}

func TestUnlistedMembers(t *testing.T) {
	h, found := someSubjects(1, 2), &Findings{}
	committed := plan.Spec{Hosts: []plan.Host{
		{ID: "listed", IP: h[0].ip, NodeName: "n0"},
		{ID: "wiped", IP: h[1].ip, NodeName: "n1"},
		{ID: "unlisted", IP: h[2].ip.Next(), NodeName: "n2"},
	}}
	var hosts fleet.Hosts
	for _, host := range h {
		host.Preflight = &api.PreflightResult{IP: host.ip, NodeName: host.nodeName}
		hosts = append(hosts, host.Host)
	}
	h[0].Entry = committed.Hosts[0]
	found.CompareWithUnlisted(committed, hosts, hosts)
	wantTable(t, found, h,
		"error address h1: the host has the address of the member n1, but not its agent",
		"error name h2: the host has the same node name n2 as the member at 192.0.2.4")
}
