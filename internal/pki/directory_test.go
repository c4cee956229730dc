package pki

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func memberListOf(generation uint64, workers int) MemberList {
	hosts := []plan.Host{{ID: "m1", Role: plan.Master}, {ID: "m2", Role: plan.Master}}
	for i := range workers {
		hosts = append(hosts, plan.Host{ID: fmt.Sprint("w", i), Role: plan.Worker})
	}
	return NewMemberList(plan.Stamp{ClusterID: "c", Generation: generation}, hosts)
}

func TestWorkersOfALargeClusterListEachOtherOrNeither(t *testing.T) {
	for workers, longest := range map[int]int{wholeMemberListUpTo: wholeMemberListUpTo + 2, wholeMemberListUpTo + 1: 20, 1024: 30} {
		d := NewDirectory(memberListOf(3, workers))
		if whole := d.MemberListFor("m2"); len(whole.Members) != workers+2 || d.MemberListFor("w1").Outranks(whole) {
			t.Fatalf("a master lists %d of %d hosts", len(whole.Members), workers+2)
		}
		for _, h := range d.workers {
			own := d.MemberListFor(h.ID)
			if _, listed := own.Member(h.ID); !listed || len(own.Masters()) != 2 || len(own.Members) > longest || own.Stamp() != d.Stamp() {
				t.Fatalf("of %d workers, %s holds %+v", workers, h.ID, own)
			}
			for _, peer := range own.Members {
				if _, listed := d.MemberListFor(peer.ID).Member(h.ID); !listed {
					t.Fatalf("of %d workers, %s lists %s, which would refuse it", workers, h.ID, peer.ID)
				}
			}
		}
	}
}

func TestAChunkReachesEveryWorkerInAFewHops(t *testing.T) {
	const workers = 1024
	d, hops, queue := NewDirectory(memberListOf(1, workers)), map[string]int{"w0": 0}, []string{"w0"}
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

func TestAWorkerGetsANewMemberListOnlyIfItsOwnChanges(t *testing.T) {
	before := NewDirectory(memberListOf(1, 500))
	grown := before.Next(memberListOf(2, 501))
	after, told := grown.Next(memberListOf(3, 501)), 0
	for _, m := range after.Members {
		changed := m.ID == "w500" || !slices.Equal(before.MemberListFor(m.ID).Members, after.MemberListFor(m.ID).Members)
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
	if !before.Next(memberListOf(3, 500)).HasNewsFor("w1", grown.Stamp()) {
		t.Error("a worker keeps a roster of which nothing is known")
	}
}
