package pki

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func rosterOf(generation uint64, workers int) Roster {
	hosts := []plan.Host{{ID: "m1", Role: plan.Master}, {ID: "m2", Role: plan.Master}}
	for i := range workers {
		hosts = append(hosts, plan.Host{ID: fmt.Sprint("w", i), Role: plan.Worker})
	}
	return NewRoster(plan.Stamp{ClusterID: "c", Generation: generation}, hosts)
}

func TestWorkersOfALargeClusterListEachOtherOrNeither(t *testing.T) {
	for workers, longest := range map[int]int{wholeRosterUpTo: wholeRosterUpTo + 2, wholeRosterUpTo + 1: 20, 1024: 30} {
		d := NewDirectory(rosterOf(3, workers))
		if whole := d.RosterFor("m2"); len(whole.Members) != workers+2 || d.RosterFor("w1").Outranks(whole) {
			t.Fatalf("a master lists %d of %d hosts", len(whole.Members), workers+2)
		}
		for _, h := range d.workers {
			own := d.RosterFor(h.ID)
			if _, listed := own.Member(h.ID); !listed || len(own.Masters()) != 2 || len(own.Members) > longest || own.Stamp() != d.Stamp() {
				t.Fatalf("of %d workers, %s holds %+v", workers, h.ID, own)
			}
			for _, peer := range own.Members {
				if _, listed := d.RosterFor(peer.ID).Member(h.ID); !listed {
					t.Fatalf("of %d workers, %s lists %s, which would refuse it", workers, h.ID, peer.ID)
				}
			}
		}
	}
}

func TestAChunkReachesEveryWorkerInAFewHops(t *testing.T) {
	const workers = 1024
	d, hops, queue := NewDirectory(rosterOf(1, workers)), map[string]int{"w0": 0}, []string{"w0"}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, peer := range d.neighbours()[queue[0]] {
			if _, reached := hops[peer.ID]; !reached {
				hops[peer.ID], queue = hops[queue[0]]+1, append(queue, peer.ID)
			}
		}
		if hops[queue[0]] > 8 {
			t.Fatalf("%s is %d hops away", queue[0], hops[queue[0]])
		}
	}
	if len(hops) != workers {
		t.Errorf("%d of %d workers are reached", len(hops), workers)
	}
}

func TestAWorkerGetsANewRosterOnlyIfItsOwnChanges(t *testing.T) {
	before := NewDirectory(rosterOf(1, 500))
	grown := before.Next(rosterOf(2, 501))
	after, told := grown.Next(rosterOf(3, 501)), 0
	for _, m := range after.Members {
		changed := m.ID == "w500" || !slices.Equal(before.RosterFor(m.ID).Members, after.RosterFor(m.ID).Members)
		if after.HasNewsFor(m.ID, before.Stamp()) != changed || after.HasNewsFor(m.ID, grown.Stamp()) != (m.Role == plan.Master) {
			t.Fatalf("%s, whose roster changed: %v", m.ID, changed)
		}
		if changed {
			told++
		}
	}
	if told > 25 {
		t.Errorf("%d hosts are told of one more", told)
	}
	// This master did not see generation 2, which a worker may hold.
	if !before.Next(rosterOf(3, 500)).HasNewsFor("w1", grown.Stamp()) {
		t.Error("a worker keeps a roster of which nothing is known")
	}
}
