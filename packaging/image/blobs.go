package image

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// OpenBlob opens a whole blob, without verifying it. A partial one gives ErrNotFound.
func (s *Store) OpenBlob(d Digest) (*os.File, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	f, err := os.Open(s.wholePath(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("blob %s: %w", d, ErrNotFound)
	}
	return f, err
}

// Modified says when the file of a whole blob was last written, if it is there.
func (s *Store) Modified(b Blob) (at time.Time, present bool) {
	info, err := os.Stat(s.wholePath(b.Digest))
	if err != nil {
		return at, false
	}
	return info.ModTime(), true
}

// VerifyBlob hashes a whole blob and describes it. It fails with ErrNotFound or ErrCorrupt.
func (s *Store) VerifyBlob(d Digest) (Blob, error) {
	f, err := s.OpenBlob(d)
	if err != nil {
		return Blob{}, err
	}
	defer f.Close()
	hasher := newBlobHasher()
	if _, err := io.Copy(hasher, f); err != nil {
		return Blob{}, err
	}
	b := hasher.blob()
	if b.Digest != d {
		return Blob{}, fmt.Errorf("%s: %w", f.Name(), ErrCorrupt)
	}
	return b, nil
}

// PutBlob stores all of r under d, or nothing, with ErrCorrupt, if that is not its digest.
func (s *Store) PutBlob(d Digest, r io.Reader) (Blob, error) {
	if err := d.Validate(); err != nil {
		return Blob{}, err
	}
	return s.ingest(d, func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// ReadMetadata returns a verified blob of at most MaxMetadataSize bytes.
func (s *Store) ReadMetadata(d Digest) ([]byte, error) {
	f, err := s.OpenBlob(d)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxMetadataSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxMetadataSize:
		return nil, metadataTooLarge(d)
	case DigestOf(data) != d:
		return nil, fmt.Errorf("%s: %w", f.Name(), ErrCorrupt)
	}
	return data, nil
}

// PutMetadata verifies and stores an index, manifest or config.
func (s *Store) PutMetadata(d Digest, data []byte) error {
	if len(data) > MaxMetadataSize {
		return metadataTooLarge(d)
	}
	_, err := s.PutBlob(d, bytes.NewReader(data))
	return err
}

func metadataTooLarge(d Digest) error {
	return fmt.Errorf("metadata %s is over the limit of %d bytes", d, MaxMetadataSize)
}

// ingest stores what write produces. An empty want accepts any digest.
func (s *Store) ingest(want Digest, write func(io.Writer) error) (Blob, error) {
	f, err := s.TempFile()
	if err != nil {
		return Blob{}, err
	}
	defer f.Close()
	hasher := newBlobHasher()
	if err := write(io.MultiWriter(f.Writer(), hasher)); err != nil {
		return Blob{}, err
	}
	b := hasher.blob()
	if want != "" && b.Digest != want {
		return Blob{}, fmt.Errorf("blob %s arrived as %s: %w", want, b.Digest, ErrCorrupt)
	}
	if err := errors.Join(f.Sync(), f.File.Close()); err != nil {
		return Blob{}, err
	}

	state := s.lockBlob(b.Digest)
	defer state.Unlock()
	if err := os.Rename(f.Name(), s.wholePath(b.Digest)); err != nil {
		return Blob{}, err
	}
	state.held = nil
	s.announce()
	return b, ignoreNotExist(os.Remove(s.partialPath(b.Digest)))
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
