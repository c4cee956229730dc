package swarm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

const (
	firstBan = time.Second
	maxBan   = 30 * time.Second
	// probation is how long after its ban a peer is used only as a last resort.
	probation = time.Minute
)

// Fetcher fills a store from peers. It is safe for concurrent use, and a store
// should have only one, so that no chunk is downloaded twice.
type Fetcher struct {
	store *image.Store
	peers func() []Peer
	log   *slog.Logger
	// stall is how long a download may bring nothing.
	stall time.Duration

	mu      sync.Mutex
	claimed map[chunkKey]bool
	bans    map[string]ban
}

// chunkKey names a chunk across images, which may share blobs.
type chunkKey struct {
	blob  image.Digest
	index int
}

type ban struct {
	until  time.Time
	length time.Duration
}

// NewFetcher returns a Fetcher. peers gives the current candidates, best first,
// and is called a few times a second during a fetch; only a few of them are
// contacted at a time. log may be nil.
func NewFetcher(store *image.Store, peers func() []Peer, log *slog.Logger) *Fetcher {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Fetcher{store: store, peers: peers, log: log, stall: 15 * time.Second, claimed: map[chunkKey]bool{}, bans: map[string]ban{}}
}

// localError is a failure of this host's store, which no other peer would mend.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }

// Image returns the image d, waiting until its metadata is in the store or at a peer.
func (f *Fetcher) Image(ctx context.Context, d image.Digest) (*image.Image, error) {
	peers := newSample(func(ctx context.Context, p Peer) (bitmap, error) { return nil, f.copyMetadata(ctx, p, d) })
	defer peers.asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	cause := errors.New("no peer has answered")
	for {
		if img, err := f.store.Image(d); !errors.Is(err, image.ErrNotFound) {
			return img, err
		}
		peers.poll(ctx, f.peers(), func(*contact) bool { return false })
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the metadata of image %s is still missing (last cause: %w): %w", d, cause, context.Cause(ctx))
		case <-tick.C:
		case a := <-peers.answers:
			if errors.As(a.err, new(localError)) {
				return nil, a.err
			}
			if peers.note(a) && a.err != nil && !ended(ctx) {
				cause = fmt.Errorf("peer %s: %w", a.from.Name, a.err)
			}
		}
	}
}

func (f *Fetcher) copyMetadata(ctx context.Context, p Peer, d image.Digest) error {
	for {
		missing, err := f.store.MissingMetadata(d)
		if err != nil {
			return localError{err}
		}
		if len(missing) == 0 {
			return nil
		}
		resp, err := swarmpb.NewSwarmClient(p.Conn).GetMetadata(ctx, &swarmpb.GetMetadataRequest{Digest: string(missing[0])})
		if err != nil {
			return err
		}
		if image.DigestOf(resp.GetData()) != missing[0] {
			return fmt.Errorf("metadata %s: %w", missing[0], image.ErrCorrupt)
		}
		if err := f.store.PutMetadata(missing[0], resp.GetData()); err != nil {
			return localError{fmt.Errorf("store the metadata of image %s: %w", d, err)}
		}
	}
}

// ended also sees a deadline that a peer has enforced just before ctx's own timer.
func ended(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || set && !time.Now().Before(deadline)
}

// claim reserves a chunk for one download, until release.
func (f *Fetcher) claim(c chunk) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := chunkKey{c.blob.Digest, c.index}
	taken := f.claimed[key]
	f.claimed[key] = true
	return !taken
}

func (f *Fetcher) release(c chunk) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.claimed, chunkKey{c.blob.Digest, c.index})
}

// standing reports whether a peer may be used, and whether it failed lately.
func (f *Fetcher) standing(name string) (usable, suspect bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	since := time.Since(f.bans[name].until)
	if since >= probation {
		delete(f.bans, name)
	}
	return since >= 0, since < probation
}

// ban drops a peer for a while, and for longer each time. Downloads that fail
// together count once.
func (f *Fetcher) ban(name string, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if old := f.bans[name]; time.Now().After(old.until) {
		length := min(max(2*old.length, firstBan), maxBan)
		f.bans[name] = ban{until: time.Now().Add(length), length: length}
		f.log.Warn("peer dropped for a while", "peer", name, "for", length, "error", cause)
	}
}
