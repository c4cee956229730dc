package swarm

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
)

const (
	// window is how many of the most urgent wanted chunks an offer is chosen from.
	// A narrow one keeps the order of urgency; a wide one gives hosts different chunks to trade.
	window = 64
	// offerSize leaves a choice to a caller that has meanwhile taken some chunks elsewhere.
	offerSize = 16
	// recountInterval bounds how long a change made behind the store's back goes unseen.
	recountInterval = time.Second
)

// shelf is one image in one store, as it is offered to peers.
type shelf struct {
	*catalog
	store *image.Store

	mu sync.Mutex
	// sent counts, by bit, how often each chunk was picked.
	sent    []int
	held    bitmap
	counted time.Time
	// outdated is the store's Changed from just before held was counted.
	outdated <-chan struct{}
}

func newShelf(store *image.Store, img *image.Image) *shelf {
	c := newCatalog(img)
	return &shelf{catalog: c, store: store, sent: make([]int, len(c.byBit))}
}

// offer lists wanted chunks that the store holds, those sent least first.
func (s *shelf) offer(wanted bitmap) []uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if changed := s.store.Changed(); changed != s.outdated || time.Since(s.counted) > recountInterval {
		s.held, s.counted, s.outdated = s.holdings(s.store), time.Now(), changed
	}
	var bits []uint32
	for _, c := range s.byUrgency {
		if wanted.has(c) && s.held.has(c) {
			bits = append(bits, uint32(c.bit))
			if len(bits) == window {
				break
			}
		}
	}
	rand.Shuffle(len(bits), func(i, j int) { bits[i], bits[j] = bits[j], bits[i] })
	slices.SortStableFunc(bits, func(a, b uint32) int { return s.sent[a] - s.sent[b] })
	return bits[:min(len(bits), offerSize)]
}

// take reads a chunk that was offered, and counts it as sent.
func (s *shelf) take(bit uint32, buffer *image.ChunkBuffer) ([]byte, error) {
	s.mu.Lock()
	s.sent[bit]++
	s.mu.Unlock()
	c := s.byBit[bit]
	data, err := s.store.ReadChunkInto(buffer, *c.blob, c.index)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.outdated = nil
	}
	return data, err
}
