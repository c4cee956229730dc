package pki

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestWorkersOfALargeClusterListEachOtherOrNeither(t *testing.T) {
	for workers, longest := range map[int]int{wholeRosterUpTo: wholeRosterUpTo + 2, wholeRosterUpTo + 1: 15, 1024: 21} {
		hosts := []plan.Host{{ID: "m1", Role: plan.Master}, {ID: "m2", Role: plan.Master}}
		for i := range workers {
			hosts = append(hosts, plan.Host{ID: fmt.Sprint("w", i), Role: plan.Worker})
		}
		d := NewDirectory(NewRoster(plan.Stamp{ClusterID: "c", Generation: 3}, hosts))
		if whole := d.RosterFor("m2"); len(whole.Members) != len(hosts) || d.RosterFor("w1").Outranks(whole) {
			t.Fatalf("a master lists %d of %d hosts", len(whole.Members), len(hosts))
		}
		for _, h := range hosts[2:] {
			own := d.RosterFor(h.ID)
			if _, listed := own.Member(h.ID); !listed || len(own.Masters()) != 2 || len(own.Members) != longest || own.Stamp() != d.Stamp() {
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
