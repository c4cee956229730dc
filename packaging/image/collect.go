package image

import (
	"errors"
	"fmt"
	"os"

	"github.com/gofrs/flock"
)

// ErrInUse means that someone holds the store, so nothing was collected.
var ErrInUse = errors.New("the image store is in use")

// Hold keeps Collect, in any process, from removing blobs until release is called.
// Whoever adds an image holds the store until that has its name.
func (s *Store) Hold() (release func(), err error) {
	lock := flock.New(s.path(inUseFile))
	if err := lock.RLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil // the lock also ends with the process
}

// Collect removes the blobs, whole or partial, that belong neither to a named image nor
// to the one that a name had before, and such images' attachments. It removes nothing while a named image cannot be read.
func (s *Store) Collect() (freed int64, err error) {
	s.removeAbandoned()
	lock := flock.New(s.path(inUseFile))
	defer lock.Close()
	if alone, err := lock.TryLock(); err != nil {
		return 0, fmt.Errorf("lock %s: %w", lock.Path(), err)
	} else if !alone {
		return 0, ErrInUse
	}
	wanted, err := s.wantedBlobs()
	if err != nil {
		return 0, err
	}
	defer s.announce()
	err = s.collectAttachments(wanted)
	for _, dir := range []string{blobDir, partialDir} {
		files, readErr := os.ReadDir(s.path(dir))
		err = errors.Join(err, readErr)
		for _, file := range files {
			if d := Digest(digestPrefix + file.Name()); d.Validate() == nil && !wanted[d] {
				size, removeErr := s.remove(dir, d)
				freed, err = freed+size, errors.Join(err, removeErr)
			}
		}
	}
	return freed, err
}

func (s *Store) wantedBlobs() (map[Digest]bool, error) {
	tags, err := s.readTags()
	if err != nil {
		return nil, err
	}
	wanted := map[Digest]bool{}
	keep := func(d Digest) error {
		img, err := s.Image(d)
		if err != nil {
			return err
		}
		for _, d := range img.Metadata() {
			wanted[d] = true
		}
		for _, b := range img.Blobs() {
			wanted[b.Digest] = true
		}
		return nil
	}
	for _, tag := range tags {
		if err := keep(Digest(tag.Digest)); err != nil {
			return nil, fmt.Errorf("%s cannot be read; remove it, or fetch it again: %w", tagName(tag), err)
		}
		_ = keep(Digest(tag.Annotations[annotationPrevious])) // there may be none, and a broken one is of no use
	}
	return wanted, nil
}

func (s *Store) remove(dir string, d Digest) (size int64, _ error) {
	state := s.lockBlob(d)
	defer state.Unlock()
	state.held = nil
	path := s.path(dir, d.hex())
	info, err := os.Stat(path)
	if err == nil {
		err = os.Remove(path)
	}
	if err != nil {
		return 0, ignoreNotExist(err)
	}
	return info.Size(), nil
}
