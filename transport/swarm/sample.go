package swarm

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	pollInterval     = 200 * time.Millisecond
	idlePollInterval = time.Second
	pollTimeout      = 30 * time.Second

	// A sample is the best few candidates, and a few others in rotation.
	bestContacts = 4
	maxContacts  = 8
	// tryout is how long one of the others has to answer before it is replaced.
	tryout = 3 * time.Second
)

// contact is a peer in a sample.
type contact struct {
	Peer
	held     bitmap
	answered bool

	joined, due time.Time
	delay       time.Duration
	// cancel is set while a question is out.
	cancel context.CancelFunc
}

type answer struct {
	from *contact
	held bitmap
	err  error
}

// sample polls a bounded number of peers, each at its own pace, so that a dead
// one delays no other. One goroutine uses it, and passes each of answers to note.
type sample struct {
	ask      func(context.Context, Peer) (bitmap, error)
	contacts map[string]*contact
	answers  chan answer
	asking   sync.WaitGroup
}

func newSample(ask func(context.Context, Peer) (bitmap, error)) *sample {
	return &sample{ask: ask, contacts: map[string]*contact{}, answers: make(chan answer)}
}

// poll brings the sample in line with candidates and asks those that are due.
func (s *sample) poll(ctx context.Context, candidates []Peer, useful func(*contact) bool) {
	now := time.Now()
	s.choose(candidates, useful, now)
	for _, c := range s.contacts {
		if c.cancel != nil || now.Before(c.due) {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, pollTimeout)
		c.cancel = cancel
		peer := c.Peer
		s.asking.Go(func() {
			defer cancel()
			held, err := s.ask(asking, peer)
			select {
			case s.answers <- answer{from: c, held: held, err: err}:
			case <-ctx.Done():
			}
		})
	}
}

func (s *sample) choose(candidates []Peer, useful func(*contact) bool, now time.Time) {
	old := s.contacts
	s.contacts = map[string]*contact{}
	take := func(p Peer) {
		if len(s.contacts) == maxContacts {
			return
		}
		c := old[p.Name]
		if c == nil {
			c = &contact{joined: now}
		}
		c.Peer, s.contacts[p.Name] = p, c
	}
	var others []Peer
	for rank, p := range candidates {
		c := old[p.Name]
		if rank < bestContacts || c != nil && (useful(c) || c.onTrial(now)) {
			take(p)
		} else {
			others = append(others, p)
		}
	}
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	for _, p := range others {
		take(p)
	}
	for c := range maps.Values(old) {
		if s.contacts[c.Name] != c && c.cancel != nil {
			c.cancel()
		}
	}
}

// onTrial paces the rotation, since each new contact may cost a connection.
func (c *contact) onTrial(now time.Time) bool {
	if c.answered {
		return now.Sub(c.joined) < idlePollInterval
	}
	return now.Sub(c.joined) < tryout
}

// note records an answer, and reports whether its peer is still in the sample.
// A peer with no news is asked less and less often.
func (s *sample) note(a answer) bool {
	c := a.from
	c.delay = min(c.delay+pollInterval/2, idlePollInterval-pollInterval)
	if !bytes.Equal(c.held, a.held) {
		c.delay = 0
	}
	c.held, c.answered, c.cancel, c.due = a.held, true, nil, time.Now().Add(c.delay)
	return s.contacts[c.Name] == c
}

func (s *sample) list() []*contact { return slices.Collect(maps.Values(s.contacts)) }
