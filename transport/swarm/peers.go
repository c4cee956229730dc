package swarm

import (
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// maxCalls is how many peers a host asks at once, and maxCallsToOne how many of these may be the same.
	maxCalls      = 8
	maxCallsToOne = 3
	// sourceCalls is how many calls a host that gets nothing makes to sources.
	sourceCalls = 2

	candidatesAge = 200 * time.Millisecond

	firstBan = time.Second
	maxBan   = 30 * time.Second
	// probation is how long after its ban a peer is used only as a last resort.
	probation = time.Minute
)

// peerSet decides whom to ask. It is safe for concurrent use.
type peerSet struct {
	list func() []Peer
	log  *slog.Logger

	mu         sync.Mutex
	candidates []Peer
	listed     time.Time
	calls      map[string]int
	bans       map[string]ban
}

type ban struct {
	until  time.Time
	length time.Duration
}

// choose picks a peer for one call, which done must end. It stays with the peer named
// productive. Otherwise it takes the least used one, at random among equals.
func (s *peerSet) choose(productive string, starving bool) (chosen Peer, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.listed) > candidatesAge {
		s.candidates, s.listed = s.list(), time.Now()
	}
	atSources := 0
	for _, p := range s.candidates {
		if p.Source {
			atSources += s.calls[p.Name]
		}
	}
	lowest := 0
	for _, i := range rand.Perm(len(s.candidates)) {
		p := s.candidates[i]
		usable, suspect := s.standingLocked(p.Name)
		cost := s.calls[p.Name]
		switch {
		case !usable || cost >= maxCallsToOne:
			continue
		case p.Name == productive:
			cost -= 2 * maxCallsToOne
		case p.Source && starving && atSources < sourceCalls:
			cost -= maxCallsToOne
		case p.Source && len(s.candidates) > maxCalls, suspect && !starving:
			cost += maxCallsToOne
		}
		if !ok || cost < lowest {
			chosen, lowest, ok = p, cost, true
		}
	}
	if ok {
		s.calls[chosen.Name]++
	}
	return chosen, ok
}

func (s *peerSet) done(p Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[p.Name]--
	if s.calls[p.Name] == 0 {
		delete(s.calls, p.Name)
	}
}

// standingLocked reports whether a peer may be used, and whether it failed lately.
func (s *peerSet) standingLocked(name string) (usable, suspect bool) {
	since := time.Since(s.bans[name].until)
	if since >= probation {
		delete(s.bans, name)
	}
	return since >= 0, since < probation
}

// ban drops a peer for a while, and for longer each time. Calls that fail together count once.
func (s *peerSet) ban(name string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.bans[name]; time.Now().After(old.until) {
		length := min(max(2*old.length, firstBan), maxBan)
		s.bans[name] = ban{until: time.Now().Add(length), length: length}
		s.log.Warn("peer dropped for a while", "peer", name, "for", length, "error", cause)
	}
}
