package swarm

import (
	"errors"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

// maxShelves bounds the images kept parsed; an upgrade has two in use.
const maxShelves = 4

// library is a service's view of the host's store. Its errors are gRPC statuses.
type library struct {
	store   func() *image.Store
	mu      sync.Mutex
	shelves map[image.Digest]*shelf
}

func newLibrary(store func() *image.Store) *library {
	return &library{store: store, shelves: map[image.Digest]*shelf{}}
}

// open gives the store and the checked digest that a request names.
func (l *library) open(digest string) (*image.Store, image.Digest, error) {
	store, d := l.store(), image.Digest(digest)
	if store == nil {
		return nil, "", status.Error(codes.FailedPrecondition, "the host is not enrolled yet, so it has no image store")
	}
	if err := d.Validate(); err != nil {
		return nil, "", status.Error(codes.InvalidArgument, err.Error())
	}
	return store, d, nil
}

func (l *library) shelf(digest string) (*shelf, error) {
	store, d, err := l.open(digest)
	if err != nil {
		return nil, err
	}
	img, err := store.Image(d)
	if err != nil {
		return nil, storeStatus(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.shelves[d]; s != nil && s.store == store {
		return s, nil
	}
	if len(l.shelves) >= maxShelves {
		clear(l.shelves)
	}
	l.shelves[d] = newShelf(store, img)
	return l.shelves[d], nil
}

func (l *library) chunk(name *swarmpb.ChunkName) (*image.Store, chunk, error) {
	s, err := l.shelf(name.GetImage())
	if err != nil {
		return nil, chunk{}, err
	}
	chunks := s.byBlob[image.Digest(name.GetBlob())]
	if int64(name.GetIndex()) >= int64(len(chunks)) {
		return nil, chunk{}, status.Errorf(
			codes.InvalidArgument,
			"image %s has no chunk %d of a blob %.80q",
			s.image,
			name.GetIndex(),
			name.GetBlob(),
		)
	}
	return s.store, chunks[name.GetIndex()], nil
}

func storeStatus(err error) error {
	code := codes.Internal
	switch {
	case err == nil:
		return nil
	case errors.Is(err, image.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, image.ErrCorrupt):
		code = codes.DataLoss
	}
	return status.Error(code, err.Error())
}
