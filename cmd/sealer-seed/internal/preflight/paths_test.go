package preflight

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestPeersAreBounded(t *testing.T) {
	subjects := someSubjects(3, 200)
	peers := choosePeers(subjects)
	for i, h := range subjects {
		want := 3 + 2
		if i < 3 {
			want = len(subjects) - 1
		}
		if len(peers[h]) != want || slices.Contains(peers[h], h) {
			t.Fatalf("%s has %d peers, want %d others", h.Name, len(peers[h]), want)
		}
	}

	h := someSubjects(1, 3)
	h[0].member, h[1].member, h[2].stream = true, true, nil
	peers = choosePeers(h)
	if !slices.Equal(peers[h[3]], h[:2]) || !slices.Equal(peers[h[0]], h[3:]) || len(peers[h[2]]) > 0 {
		t.Errorf("want only the newcomer that answers paired with the members: %v", peers)
	}
}

func TestPathsToMembers(t *testing.T) {
	h, found := someSubjects(1, 2), &Findings{}
	master, worker, newcomer := h[0], h[1], h[2]
	master.member, worker.member = true, true
	network := plan.Network{Plugin: plan.PluginFlannel}
	found.Add(
		newcomer.Host,
		judgePath(newcomer, master, master.endpointsFor(plan.Worker, network), []api.Outcome{api.Refused, api.NoAnswer, api.Reached})...)
	found.Add(
		newcomer.Host,
		judgePath(newcomer, worker, worker.endpointsFor(plan.Worker, network), []api.Outcome{api.NoAnswer, api.NoAnswer})...)
	wantTable(t, found, h,
		"error paths h2: cannot reach h0 (192.0.2.1) on 7443/tcp: no answer",
		"warning paths h2: cannot reach h0 (192.0.2.1) on 6443/tcp: refused",
		"warning paths h2: cannot reach h1 (192.0.2.2) on 7443/tcp, 7445/tcp: no answer")
}
