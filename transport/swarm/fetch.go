package swarm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

const (
	maxDownloads = 4
	// window is how many of the most urgent chunks on offer are picked from at
	// random, so that hosts get different ones and can trade.
	window = 16
)

// Fetch returns when blobs, which are img's and most urgent first, are whole in
// the store. It waits for chunks that nobody has yet, and sees those that others
// put in the store. It fails only when ctx ends or the store cannot be written.
func (f *Fetcher) Fetch(ctx context.Context, img *image.Image, blobs []image.Blob) error {
	lacking := func(b image.Blob) bool { return !f.store.Has(b) }
	if !slices.ContainsFunc(blobs, lacking) {
		return nil
	}
	s := &fetch{Fetcher: f, catalog: newCatalog(img), load: map[string]int{}, results: make(chan download, maxDownloads)}
	wanted, err := s.catalog.chunks(blobs)
	if err != nil {
		return err
	}
	s.sample = newSample(s.askHoldings)
	defer s.sample.asking.Wait()
	defer s.downloads.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	s.survey(ctx, wanted)
	for len(s.pending) > 0 || slices.ContainsFunc(blobs, lacking) {
		for s.inFlight < maxDownloads && ctx.Err() == nil && s.startDownload(ctx) {
			s.inFlight++
		}
		select {
		case <-ctx.Done():
			return s.unfinished(blobs, context.Cause(ctx))
		case <-tick.C:
			s.survey(ctx, wanted)
		case a := <-s.sample.answers:
			if s.sample.note(a) && a.err != nil && !ended(ctx) {
				s.pollErr = fmt.Errorf("peer %s: %w", a.from.Name, a.err)
			}
		case d := <-s.results:
			if err := s.finish(ctx, d); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch is the state of one Fetch call, owned by that call's goroutine.
type fetch struct {
	*Fetcher
	catalog *catalog
	sample  *sample
	pending []chunk

	downloads sync.WaitGroup
	results   chan download
	inFlight  int
	load      map[string]int

	pollErr, downloadErr error
}

type download struct {
	chunk chunk
	from  *contact
	err   error
}

func (s *fetch) askHoldings(ctx context.Context, p Peer) (bitmap, error) {
	resp, err := swarmpb.NewSwarmClient(p.Conn).GetHoldings(ctx, &swarmpb.GetHoldingsRequest{Image: string(s.catalog.image)})
	return resp.GetChunks(), err
}

// survey looks at the store afresh, since chunks both arrive by other ways and
// are forgotten when found damaged, and then at the peers.
func (s *fetch) survey(ctx context.Context, wanted []chunk) {
	s.pending = slices.DeleteFunc(slices.Clone(wanted), func(c chunk) bool { return s.store.HasChunk(c.blob, c.index) })
	s.sample.poll(ctx, s.peers(), func(c *contact) bool {
		_, suspect := s.standing(c.Name)
		return !suspect && slices.ContainsFunc(s.pending, c.held.has)
	})
}

func (s *fetch) startDownload(ctx context.Context) bool {
	sources := s.sources()
	holder := func(c chunk) int {
		return slices.IndexFunc(sources, func(p *contact) bool { return p.held.has(c) })
	}
	var offered []chunk
	for _, c := range s.pending {
		if holder(c) >= 0 {
			offered = append(offered, c)
		}
	}
	for urgent := range slices.Chunk(offered, window) {
		rand.Shuffle(len(urgent), func(i, j int) { urgent[i], urgent[j] = urgent[j], urgent[i] })
		for _, c := range urgent {
			if !s.claim(c) {
				continue
			}
			from := sources[holder(c)]
			peer := from.Peer
			s.load[peer.Name]++
			s.downloads.Go(func() {
				err := s.download(ctx, peer, s.catalog, c)
				s.release(c)
				s.results <- download{chunk: c, from: from, err: err}
			})
			return true
		}
	}
	return false
}

// sources orders the usable contacts: trusted before suspect, then idle before
// busy, then at random.
func (s *fetch) sources() []*contact {
	cost := map[*contact]int{}
	list := slices.DeleteFunc(s.sample.list(), func(c *contact) bool {
		usable, suspect := s.standing(c.Name)
		if cost[c] = s.load[c.Name]; suspect {
			cost[c] += maxDownloads
		}
		return !usable
	})
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	slices.SortStableFunc(list, func(a, b *contact) int { return cost[a] - cost[b] })
	return list
}

func (s *fetch) finish(ctx context.Context, d download) error {
	s.inFlight--
	s.load[d.from.Name]--
	switch {
	case d.err == nil:
		s.pending = slices.DeleteFunc(s.pending, func(c chunk) bool { return c.bit == d.chunk.bit })
		return nil
	case errors.As(d.err, new(localError)):
		return d.err
	case ended(ctx):
		d.from.held = nil
		return nil
	}
	s.downloadErr = fmt.Errorf("peer %s: %s: %w", d.from.Name, d.chunk, d.err)
	switch status.Code(d.err) {
	case codes.NotFound:
		d.from.held.remove(d.chunk)
	case codes.ResourceExhausted:
		d.from.held = nil // A busy peer is left alone until its next poll.
	default:
		s.ban(d.from.Name, d.err)
	}
	return nil
}

func (s *fetch) unfinished(blobs []image.Blob, why error) error {
	cause := s.downloadErr
	if cause == nil {
		cause = s.pollErr
	}
	if cause == nil {
		cause = fmt.Errorf("none of the %d peers in contact has sent them", len(s.sample.contacts))
	}
	have, total := Progress(s.store, blobs)
	first := ""
	if len(s.pending) > 0 {
		first = ", starting with " + s.pending[0].String()
	}
	return fmt.Errorf("%d of %d bytes of image %s are still missing%s (last cause: %w): %w", total-have, total, s.catalog.image, first, cause, why)
}
