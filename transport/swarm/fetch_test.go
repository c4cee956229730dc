package swarm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

func TestManyPeersShareOneSource(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	var hosts []*host
	for i := range 12 {
		hosts = append(hosts, newHost(t, fmt.Sprint("host", i), faults{}))
	}
	ctx := bounded(t)
	var running sync.WaitGroup
	for i, h := range hosts {
		// Only two hosts know the source, so the rest depend on chunks passed on.
		peers := h.peersAmong(hosts)
		if i >= len(hosts)-2 {
			peers = append(peers, source.Peer)
		}
		running.Go(func() {
			if err := fetchAll(ctx, h.fetcher(peers...), img.Digest); err != nil {
				t.Errorf("%s: %v", h.Name, err)
			}
		})
	}
	running.Wait()
	for _, h := range hosts {
		h.assertHolds(t, img.Blobs())
	}
}

func TestFetchResumesAndThenMakesNoCall(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	h, chunks := newHost(t, "host", faults{}), newCatalog(img).byUrgency
	var had []chunk
	var hadBytes int64
	for _, c := range chunks {
		if c.index == 1 {
			had, hadBytes = append(had, c), hadBytes+c.size()
		}
	}
	copyChunks(t, h, source, had)
	restarted, err := image.Open(h.dir)
	check(t, err)
	if have, total := Progress(restarted, img.Blobs()); have != hadBytes || have == 0 || total != img.Size() {
		t.Errorf("progress = %d of %d, want %d of %d", have, total, hadBytes, img.Size())
	}
	f := NewFetcher(restarted, func() []Peer { return []Peer{source.Peer} }, quiet)
	check(t, fetchAll(bounded(t), f, img.Digest))
	h.assertHolds(t, img.Blobs())
	if got, want := source.served.Load(), int64(len(chunks)-len(had)); got != want {
		t.Errorf("%d chunks served, want %d", got, want)
	}

	f = NewFetcher(restarted, func() []Peer { t.Error("peers were looked for"); return nil }, quiet)
	check(t, fetchAll(bounded(t), f, img.Digest))
}

func TestConcurrentFetchesDownloadEachChunkOnce(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	h, ctx := newHost(t, "host", faults{}), bounded(t)
	f := h.fetcher(source.Peer)
	var running sync.WaitGroup
	for _, blobs := range [][]image.Blob{img.Blobs(), img.Blobs(), img.BlobsFor("amd64", plan.Worker)} {
		running.Go(func() {
			if err := f.Fetch(ctx, img, blobs); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	h.assertHolds(t, img.Blobs())
	if got, want := source.served.Load(), int64(len(newCatalog(img).byUrgency)); got != want {
		t.Errorf("%d chunks served, want %d", got, want)
	}
}

func TestPartialBlobsAreServed(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	halves := []*host{newHost(t, "even", faults{}), newHost(t, "odd", faults{})}
	for _, c := range newCatalog(img).byUrgency {
		copyChunks(t, halves[c.index%2], source, []chunk{c})
	}
	for _, half := range halves {
		_, err := half.fetcher(source.Peer).Image(bounded(t), img.Digest)
		check(t, err)
	}
	h := newHost(t, "host", faults{})
	check(t, fetchAll(bounded(t), h.fetcher(halves[0].Peer, halves[1].Peer), img.Digest))
	h.assertHolds(t, img.Blobs())
}

func corrupt(_ context.Context, r *swarmpb.TakeResponse) error {
	r.Piece[0]++
	return nil
}

func suspects(f *Fetcher, peer string) bool {
	f.peers.mu.Lock()
	defer f.peers.mu.Unlock()
	_, suspect := f.peers.standingLocked(peer)
	return suspect
}

func TestFaultyPeerIsReplaced(t *testing.T) {
	for name, fault := range map[string]func(context.Context, *swarmpb.TakeResponse) error{
		"bad bytes": corrupt,
		"no bytes": func(_ context.Context, r *swarmpb.TakeResponse) error {
			r.Piece = nil
			return nil
		},
		"too many bytes": func(_ context.Context, r *swarmpb.TakeResponse) error {
			r.Piece = append(r.Piece, 0)
			return nil
		},
		"error": func(context.Context, *swarmpb.TakeResponse) error { return errors.New("input/output error") },
		"stall": func(ctx context.Context, _ *swarmpb.TakeResponse) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bad, img := newSource(t, "bad", faults{onPiece: fault})
			good, _ := newSource(t, "good", faults{})
			dead, silent, h := newHost(t, "dead", faults{}), silentPeer(t, "silent"), newHost(t, "host", faults{})
			dead.server.Stop()
			f := NewFetcher(h.store, func() []Peer {
				if bad.served.Load() == 0 {
					return []Peer{silent, dead.Peer, bad.Peer}
				}
				return []Peer{silent, dead.Peer, bad.Peer, good.Peer}
			}, quiet)
			f.stall = offerTimeout + time.Second
			check(t, fetchAll(bounded(t), f, img.Digest))
			h.assertHolds(t, img.Blobs())
			if !suspects(f, "bad") {
				t.Error("the bad peer is still trusted")
			}
		})
	}
}

func TestFetchSeesChunksPutInItsOwnStore(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	h, waiting, done := newHost(t, "host", faults{}), make(chan struct{}), make(chan error)
	signal := sync.OnceFunc(func() { close(waiting) })
	f := NewFetcher(h.store, func() []Peer { signal(); return nil }, quiet)
	ctx := bounded(t)
	go func() { done <- f.Fetch(ctx, img, img.Blobs()) }()
	<-waiting
	copyChunks(t, h, source, newCatalog(img).byUrgency)
	check(t, <-done)
	h.assertHolds(t, img.Blobs())
}

func TestFetchErrorSaysWhatIsMissingAndWhy(t *testing.T) {
	ctx, cancel := context.WithCancel(bounded(t))
	defer cancel()
	var tries atomic.Int64
	bad, img := newSource(t, "liar", faults{onPiece: func(ctx context.Context, r *swarmpb.TakeResponse) error {
		if tries.Add(1) == 2 {
			cancel()
		}
		return corrupt(ctx, r)
	}})
	blobs := img.BlobsFor("arm64", plan.Worker)[:1]
	err := newHost(t, "host", faults{}).fetcher(bad.Peer).Fetch(ctx, img, blobs)
	if !errors.Is(err, context.Canceled) || !errors.Is(err, image.ErrCorrupt) ||
		!strings.Contains(err.Error(), "peer liar") || !strings.Contains(err.Error(), string(blobs[0].Digest)) {
		t.Errorf("error = %v", err)
	}
}

func TestLocalWriteErrorIsReturned(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	h := newHost(t, "host", faults{})
	check(t, os.RemoveAll(filepath.Join(h.dir, "partial")))
	f := h.fetcher(source.Peer)
	if err := f.Fetch(bounded(t), img, img.Blobs()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("error = %v, want the store's", err)
	}
	if suspects(f, "source") {
		t.Error("the peer was blamed")
	}
}

func TestEachHostGetsOnlyTheLayersOfItsArchitectureAndRole(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	for _, arch := range img.Architectures {
		h, needed := newHost(t, arch, faults{}), img.BlobsFor(arch, plan.Worker)
		check(t, h.fetcher(source.Peer).Fetch(bounded(t), img, needed))
		h.assertHolds(t, needed)
		all, _ := Progress(h.store, img.Blobs())
		if _, own := Progress(h.store, needed); all != own || own == img.Size() {
			t.Errorf("an %s worker holds %d bytes, and needs %d of %d", arch, all, own, img.Size())
		}
	}
}

func TestSourcesAreSparedAmongManyPeers(t *testing.T) {
	candidates := []Peer{{Name: "m1", Source: true}, {Name: "m2", Source: true}, {Name: "m3", Source: true}}
	for i := range 20 {
		candidates = append(candidates, Peer{Name: fmt.Sprint("w", i)})
	}
	for starving, want := range map[bool]int{false: 0, true: sourceCalls} {
		peers, atSources := NewFetcher(nil, func() []Peer { return candidates }, quiet).peers, 0
		for range maxCalls {
			if p, _ := peers.choose("", starving); p.Source {
				atSources++
			}
		}
		if atSources != want || len(peers.calls) != maxCalls {
			t.Errorf("starving %t: the calls go to %v", starving, peers.calls)
		}
		if p, _ := peers.choose("m1", starving); p.Name != "m1" {
			t.Errorf("a source that delivers was left for %s", p.Name)
		}
	}
}
