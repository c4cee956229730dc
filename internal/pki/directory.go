package pki

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// wholeMemberListUpTo is the most workers that all get the whole member list.
const wholeMemberListUpTo = 64

// Directory answers questions about a member list in a time that does not grow with it.
type Directory struct {
	MemberList
	masters, workers []Member
	byID             map[string]Member
	neighbours       func() map[string][]Member
	// unchangedSince has, for a worker, the generation since which its own member list has listed the same agents.
	unchangedSince map[string]uint64
}

// NewDirectory indexes a member list.
func NewDirectory(r MemberList) *Directory {
	d := &Directory{MemberList: r, byID: map[string]Member{}}
	for _, m := range r.Members {
		d.byID[m.ID] = m
		if m.Role == plan.Master {
			d.masters = append(d.masters, m)
		} else {
			d.workers = append(d.workers, m)
		}
	}
	d.neighbours = sync.OnceValue(func() map[string][]Member { return skipGraph(d.workers) })
	return d
}

// Next indexes the member list that follows d's, and remembers the workers for which it changes nothing.
func (d *Directory) Next(r MemberList) *Directory {
	next := NewDirectory(r)
	// A worker may hold any generation in between.
	if r.Epoch != d.Epoch || r.Generation != d.Generation+1 {
		return next
	}
	next.unchangedSince = map[string]uint64{}
	for _, m := range next.workers {
		if _, known := d.byID[m.ID]; known && slices.Equal(d.MemberListFor(m.ID).Members, next.MemberListFor(m.ID).Members) {
			next.unchangedSince[m.ID] = d.changedAt(m.ID).Generation
		}
	}
	return next
}

func (d *Directory) changedAt(id string) plan.Stamp {
	stamp := d.Stamp()
	if since, unchanged := d.unchangedSince[id]; unchanged {
		stamp.Generation = since
	}
	return stamp
}

// HasNewsFor reports whether an agent that holds a member list with this stamp needs another.
func (d *Directory) HasNewsFor(id string, held plan.Stamp) bool {
	return d.Generation > 0 && d.changedAt(id).Compare(held) > 0
}

// Member finds an agent.
func (d *Directory) Member(id string) (Member, bool) {
	m, ok := d.byID[id]
	return m, ok
}

// MemberListFor gives the member list that an agent is to hold. Sending all of a large one to every host
// would cost the square of their number, so there a worker gets the masters, itself and its neighbours.
func (d *Directory) MemberListFor(id string) MemberList {
	r := d.MemberList
	if self, listed := d.Member(id); listed && self.Role != plan.Master && len(d.workers) > wholeMemberListUpTo {
		r.Members = slices.Concat(d.masters, []Member{self}, d.neighbours()[id])
	}
	return r
}

// skipGraph joins the workers in a ring, then each half of them, each quarter, and so on. Order and halves follow from
// the IDs alone, so a worker that comes or goes concerns only its own neighbours, and a chunk reaches any worker in a few hops.
func skipGraph(workers []Member) map[string][]Member {
	type vertex struct {
		Member
		hash [sha256.Size]byte
	}
	neighbours := make(map[string][]Member, len(workers))
	var join func(ring []vertex, level int)
	join = func(ring []vertex, level int) {
		if len(ring) < 2 || level == 64 {
			return
		}
		var halves [2][]vertex
		for i, v := range ring {
			if next := ring[(i+1)%len(ring)].Member; !slices.Contains(neighbours[v.ID], next) {
				neighbours[v.ID], neighbours[next.ID] = append(neighbours[v.ID], next), append(neighbours[next.ID], v.Member)
			}
			// The hash's last bytes choose the half, as its first ones give the order.
			half := v.hash[sha256.Size-1-level/8] >> (level % 8) & 1
			halves[half] = append(halves[half], v)
		}
		join(halves[0], level+1)
		join(halves[1], level+1)
	}
	all := lists.Map(workers, func(m Member) vertex { return vertex{m, sha256.Sum256([]byte(m.ID))} })
	slices.SortFunc(all, func(a, b vertex) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	join(all, 0)
	for _, list := range neighbours {
		slices.SortFunc(list, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
	}
	return neighbours
}
