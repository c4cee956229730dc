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
	note    func(string)
	release func()
	renamed bool
	// converted holds, by path, the archives of sealer's that this run has read.
	converted map[string]*image.Image
}

// OpenStore opens the store under the seed's home, and tells note what it repairs or frees. Close must follow.
func OpenStore(home string, note func(string)) (*Store, error) {
	store, err := image.Open(filepath.Join(home, "store"))
	if err != nil {
		return nil, err
	}
	// Unrepaired, as on a full disk, the names can still be read.
	outcome, _ := store.RepairIndex()
	if outcome != "" {
		note("warning: " + outcome)
	}
	release, err := store.Hold()
	return &Store{Store: store, note: note, release: release, converted: map[string]*image.Image{}}, err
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

// Close frees the space of images that have lost their last name. Layers of an unfinished
// image stay for the next try, unless the disk has run out of room.
func (s *Store) Close() {
	s.release()
	if !s.renamed && !s.RanOutOfRoom() {
		return
	}
	switch freed, err := s.Collect(); {
	case errors.Is(err, image.ErrInUse):
		s.note("another sealer-seed is using the store, so old images stay until a name next changes")
	case err != nil:
		s.note("warning: old images stay in the store: " + err.Error())
	case freed > 0:
		s.note(fmt.Sprintf("freed %.1f MiB of layers that no name needs", float64(freed)/(1<<20)))
	}
}
