package pki

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// wholeRosterUpTo is the most workers that all get the whole roster.
const wholeRosterUpTo = 64

// Directory answers questions about a roster in a time that does not grow with it.
type Directory struct {
	Roster
	masters, workers []Member
	// place is a member's index in the roster, and among its role.
	place map[string][2]int
}

// NewDirectory indexes a roster.
func NewDirectory(r Roster) *Directory {
	d := &Directory{Roster: r, place: make(map[string][2]int, len(r.Members))}
	for i, m := range r.Members {
		peers := &d.workers
		if m.Role == plan.Master {
			peers = &d.masters
		}
		d.place[m.ID], *peers = [2]int{i, len(*peers)}, append(*peers, m)
	}
	return d
}

// Member finds an agent.
func (d *Directory) Member(id string) (Member, bool) {
	place, ok := d.place[id]
	if !ok {
		return Member{}, false
	}
	return d.Members[place[0]], true
}

// RosterFor gives the roster that an agent is to hold. Sending all of a large one to every host
// would cost the square of their number, so there a worker gets the masters, itself, and the
// workers 1, 2, 4… places before and after it. Two workers thus list each other or neither,
// and a chunk reaches any worker in a few hops.
func (d *Directory) RosterFor(id string) Roster {
	r, count := d.Roster, len(d.workers)
	self, listed := d.Member(id)
	if !listed || self.Role == plan.Master || count <= wholeRosterUpTo {
		return r
	}
	r.Members = append(slices.Clone(d.masters), self)
	for place, away := d.place[id][1], 1; 2*away < count; away *= 2 {
		r.Members = append(r.Members, d.workers[(place+away)%count], d.workers[(place-away+count)%count])
	}
	return r
}
