package images

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sealer-seed/sealer/packaging/image"
)

// Store is the local store, held so that no other seed collects what this one is using.
type Store struct {
	*image.Store
	release func()
	renamed bool
	// converted holds, by path, the archives of sealer's that this run has read.
	converted map[string]*image.Image
}

// OpenStore opens the store under the seed's home. Close must follow.
func OpenStore(home string) (*Store, error) {
	store, err := image.Open(filepath.Join(home, "store"))
	if err != nil {
		return nil, err
	}
	release, err := store.Hold()
	return &Store{Store: store, release: release, converted: map[string]*image.Image{}}, err
}

// Tag is the store's, and has Close collect.
func (s *Store) Tag(ref string, d image.Digest) error {
	s.renamed = true
	return s.Store.Tag(ref, d)
}

// Untag is the store's, and has Close collect.
func (s *Store) Untag(refs ...string) error {
	s.renamed = true
	return s.Store.Untag(refs...)
}

// Close frees the space of images that have lost their last name, and tells note how that went.
func (s *Store) Close(note func(string)) {
	s.release()
	if !s.renamed {
		return
	}
	switch freed, err := s.Collect(); {
	case errors.Is(err, image.ErrInUse):
		note("another sealer-seed is using the store, so old images stay until a name next changes")
	case err != nil:
		note("warning: old images stay in the store: " + err.Error())
	case freed > 0:
		note(fmt.Sprintf("freed %.1f MiB of old images", float64(freed)/(1<<20)))
	}
}
