package swarm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

const (
	// metadataCalls is small, as each call brings its own copy.
	metadataCalls   = 4
	metadataTimeout = 30 * time.Second
)

// Fetcher fills a store from peers. It is safe for concurrent use, and a store
// should have only one, so that no chunk is downloaded twice.
type Fetcher struct {
	// Received is told of each chunk that is kept. Set it before the first fetch.
	Received func(peer string, bytes int)

	store *image.Store
	peers *peerSet
	// calls is shared by all fetches.
	calls *semaphore.Weighted
	// stall is how long a call may bring nothing.
	stall time.Duration

	mu      sync.Mutex
	claimed map[chunkKey]bool
}

// chunkKey names a chunk across images, which may share blobs.
type chunkKey struct {
	blob  image.Digest
	index int
}

// NewFetcher returns a Fetcher. peers gives the current candidates, and is called a few
// times a second during a fetch. Any of them may be contacted.
func NewFetcher(store *image.Store, peers func() []Peer, log *slog.Logger) *Fetcher {
	return &Fetcher{
		Received: func(string, int) {},
		store:    store, peers: &peerSet{list: peers, log: log, calls: map[string]int{}, bans: map[string]ban{}},
		calls: semaphore.NewWeighted(maxCalls), stall: 8 * time.Second, claimed: map[chunkKey]bool{},
	}
}

// Image returns the image d, waiting until its metadata is in the store or at a peer.
func (f *Fetcher) Image(ctx context.Context, d image.Digest) (*image.Image, error) {
	settled := func() bool {
		_, err := f.store.Image(d)
		return !errors.Is(err, image.ErrNotFound)
	}
	if !settled() {
		s := &search{Fetcher: f, finished: settled, next: func() errand { return f.metadataErrand(d) }}
		if err := s.run(ctx, metadataCalls); err != nil {
			return nil, fmt.Errorf("the metadata of image %s is still missing: %w", d, err)
		}
	}
	return f.store.Image(d)
}

func (f *Fetcher) metadataErrand(d image.Digest) errand {
	missing, _ := f.store.MissingMetadata(d) // an image that is invalid ends the search
	if len(missing) == 0 {
		return nil
	}
	return func(ctx context.Context, p Peer) error {
		ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
		defer cancel()
		resp, err := swarmpb.NewSwarmClient(p.Conn).GetMetadata(ctx, &swarmpb.GetMetadataRequest{Digest: string(missing[0])})
		if err != nil {
			return err
		}
		if image.DigestOf(resp.GetData()) != missing[0] {
			return fmt.Errorf("metadata %s: %w", missing[0], image.ErrCorrupt)
		}
		if _, lacking := f.store.ReadMetadata(missing[0]); lacking == nil {
			return nil
		}
		if err := f.store.PutMetadata(missing[0], resp.GetData()); err != nil {
			return localError{fmt.Errorf("this host's image store: %w", err)}
		}
		return nil
	}
}

// Fetch returns when blobs, which are img's, are whole in the store. The most urgent come
// first. It waits for chunks that nobody has yet, and sees those that others put in the
// store. It fails only when ctx ends or the store cannot be written.
func (f *Fetcher) Fetch(ctx context.Context, img *image.Image, blobs []image.Blob) error {
	lacking := func(b image.Blob) bool { return !f.store.Has(b) }
	finished := func() bool { return !slices.ContainsFunc(blobs, lacking) }
	if finished() {
		return nil
	}
	all := img.Blobs()
	for _, b := range blobs {
		if !slices.ContainsFunc(all, b.Equal) {
			return fmt.Errorf("blob %s is not part of image %s", b.Digest, img.Digest)
		}
	}
	chunks := newCatalog(img)
	s := &search{Fetcher: f, finished: finished, next: func() errand {
		wanted := f.unclaimed(chunks, blobs)
		if wanted == nil {
			return nil
		}
		return func(ctx context.Context, p Peer) error { return f.take(ctx, p, chunks, wanted) }
	}}
	err := s.run(ctx, maxCalls)
	if first := slices.IndexFunc(blobs, lacking); err != nil && first >= 0 && !errors.As(err, new(localError)) {
		have, total := Progress(f.store, blobs)
		return fmt.Errorf(
			"%d of %d bytes of image %s are still missing, starting in blob %s: %w",
			total-have,
			total,
			img.Digest,
			blobs[first].Digest,
			err,
		)
	}
	return err
}

// unclaimed marks the chunks of blobs that are neither in the store nor on their way.
func (f *Fetcher) unclaimed(chunks *catalog, blobs []image.Blob) (wanted bitmap) {
	for _, b := range blobs {
		held := f.store.HeldChunks(b)
		f.mu.Lock()
		for key := range f.claimed {
			if key.blob == b.Digest {
				held[key.index] = true
			}
		}
		f.mu.Unlock()
		for index, c := range chunks.byBlob[b.Digest] {
			if !held[index] {
				wanted.add(c)
			}
		}
	}
	return wanted
}

// claim reserves a chunk that the store lacks for one download, until release.
func (f *Fetcher) claim(c chunk) bool {
	f.mu.Lock()
	key := chunkKey{c.blob.Digest, c.index}
	taken := f.claimed[key]
	f.claimed[key] = true
	f.mu.Unlock()
	if !taken && f.store.HeldChunks(*c.blob)[c.index] {
		f.release(c)
		return false
	}
	return !taken
}

func (f *Fetcher) release(c chunk) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.claimed, chunkKey{c.blob.Digest, c.index})
}
