package image

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
)

// blobState serialises work on one blob's files and remembers which chunks its
// partial file holds. The file itself is the only record on disk, so no crash
// can leave the two at odds.
type blobState struct {
	sync.Mutex
	// writing is taken first, and is held while a writer seals the blob without the other lock.
	writing sync.Mutex
	blob    Blob   // the description that held was checked against
	held    []bool // nil until the partial file has been hashed
}

func (s *Store) stateOf(d Digest) *blobState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.states[d] == nil {
		s.states[d] = &blobState{}
	}
	return s.states[d]
}

func (s *Store) lockBlob(d Digest) *blobState {
	state := s.stateOf(d)
	state.Lock()
	return state
}

// Has reports whether the whole blob is there. It does not verify it.
func (s *Store) Has(b Blob) bool {
	return b.checkShape() == nil && !slices.Contains(s.HeldChunks(b), false)
}

// HeldChunks reports which chunks of a blob are there. The first question about a
// partial blob hashes its file; any other costs one stat.
func (s *Store) HeldChunks(b Blob) []bool {
	held := make([]bool, len(b.Chunks))
	if b.checkShape() != nil {
		return held
	}
	state := s.lockBlob(b.Digest)
	defer state.Unlock()
	whole, err := s.observe(state, b)
	if whole {
		return slices.Repeat([]bool{true}, len(held))
	}
	if err == nil {
		copy(held, state.held)
	}
	return held
}

// ChunkBuffer holds any chunk.
type ChunkBuffer [ChunkSize]byte

// ReadChunkInto returns a verified chunk of a whole or partial blob, as a part of buffer.
// A damaged chunk gives ErrCorrupt and is forgotten, so that it is fetched again.
func (s *Store) ReadChunkInto(buffer *ChunkBuffer, b Blob, index int) ([]byte, error) {
	if err := b.checkIndex(index); err != nil {
		return nil, err
	}
	data, err := s.readUnverified(buffer, b, index)
	if err == nil && DigestOf(data) != b.Chunks[index] {
		err = errors.Join(ErrCorrupt, s.forgetDamage(b))
	}
	if err != nil {
		return nil, fmt.Errorf("read chunk %d of %s: %w", index, b.Digest, err)
	}
	return data, nil
}

// FindDamage reads a blob, so that its damaged chunks are forgotten, and reports whether it had any.
func (s *Store) FindDamage(b Blob) (damaged bool) {
	buffer := new(ChunkBuffer)
	for index := range b.Chunks {
		_, err := s.ReadChunkInto(buffer, b, index)
		damaged = damaged || errors.Is(err, ErrCorrupt)
	}
	return damaged
}

func (s *Store) readUnverified(buffer *ChunkBuffer, b Blob, index int) ([]byte, error) {
	state := s.lockBlob(b.Digest)
	defer state.Unlock()
	whole, err := s.observe(state, b)
	if err != nil {
		return nil, err
	}
	path := s.wholePath(b.Digest)
	if !whole {
		if !state.held[index] {
			return nil, ErrNotFound
		}
		path = s.partialPath(b.Digest)
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		state.held = nil
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	offset, length := b.span(index)
	n, err := f.ReadAt(buffer[:length], offset)
	if errors.Is(err, io.EOF) {
		err = nil // a short chunk fails verification
	}
	return buffer[:n], err
}

// WriteChunk verifies and stores a chunk; a wrong one gives ErrCorrupt and one
// already held changes nothing. With its last chunk a blob becomes whole.
// It fails rather than leave less than ReservedBytes free.
func (s *Store) WriteChunk(b Blob, index int, data []byte) error {
	if err := b.checkIndex(index); err != nil {
		return err
	}
	err := ErrCorrupt
	if _, length := b.span(index); int64(len(data)) == length && DigestOf(data) == b.Chunks[index] {
		err = s.writeVerified(b, index, data)
	}
	if err != nil {
		return fmt.Errorf("write chunk %d of %s: %w", index, b.Digest, err)
	}
	return nil
}

func (s *Store) writeVerified(b Blob, index int, data []byte) error {
	state := s.stateOf(b.Digest)
	state.writing.Lock()
	defer state.writing.Unlock()
	state.Lock()
	defer state.Unlock()
	if whole, err := s.observe(state, b); err != nil || whole || state.held[index] {
		return err
	}
	if err := s.checkRoom(partialDir, len(data)); err != nil {
		return err
	}
	f, err := os.OpenFile(s.partialPath(b.Digest), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	offset, _ := b.span(index)
	_, err = f.WriteAt(data, offset)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	defer s.announce()
	// The last chunk counts only once the blob is whole.
	if slices.Contains(state.held[:index], false) || slices.Contains(state.held[index+1:], false) {
		state.held[index] = true
		return nil
	}
	// Sealing a large blob may take minutes, for which reports and peers must not wait.
	state.Unlock()
	sealed, err := s.seal(s.partialPath(b.Digest), b.Size)
	state.Lock()
	if err != nil {
		state.held = nil
		return err
	}
	return s.complete(state, b, sealed)
}

// observe reports whether the blob is whole; if it is not, state.held is set.
func (s *Store) observe(state *blobState, b Blob) (whole bool, _ error) {
	info, err := os.Stat(s.wholePath(b.Digest))
	switch {
	case err == nil && info.Size() == b.Size:
		state.held = nil
		return true, nil
	case err == nil:
		if err := s.demote(state, b); err != nil {
			return false, err
		}
	case !errors.Is(err, fs.ErrNotExist):
		return false, err
	}
	if state.held != nil && state.blob.Equal(b) {
		return false, nil
	}
	state.blob = b
	if state.held, err = hashChunks(s.partialPath(b.Digest), b); err != nil {
		return false, err
	}
	if slices.Contains(state.held, false) {
		return false, nil
	}
	// A process was killed between its last write and the rename.
	state.held = nil
	sealed, err := s.seal(s.partialPath(b.Digest), b.Size)
	if err == nil {
		err = s.complete(state, b, sealed)
	}
	return err == nil, err
}

// hashChunks reports which chunks a file holds; a missing file holds none.
func hashChunks(path string, b Blob) ([]bool, error) {
	held := make([]bool, len(b.Chunks))
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return held, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	for index, want := range b.Chunks {
		offset, length := b.span(index)
		got, err := digest.FromReader(io.NewSectionReader(f, offset, length))
		if err != nil {
			return nil, err
		}
		held[index] = Digest(got) == want
	}
	return held, nil
}

// complete turns a sealed partial file, which has this digest, into a whole blob.
func (s *Store) complete(state *blobState, b Blob, sealed Digest) error {
	path := s.partialPath(b.Digest)
	state.held = nil
	if sealed == b.Digest {
		return os.Rename(path, s.wholePath(b.Digest))
	}
	held, err := hashChunks(path, b)
	if err != nil {
		return err
	}
	if slices.Contains(held, false) {
		return fmt.Errorf("an earlier chunk was damaged on disk: %w", ErrCorrupt)
	}
	return errors.Join(fmt.Errorf("the image lists chunks that do not make up the blob; build it again: %w", ErrCorrupt), os.Remove(path))
}

// seal hashes a file of this size, and returns once it is on disk.
func seal(path string, size int64) (Digest, error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	d, err := digest.FromReader(io.LimitReader(f, size)) // a short file fails verification
	return Digest(d), errors.Join(err, f.Truncate(size), f.Sync(), f.Close())
}

// forgetDamage makes the next use of a blob hash it again.
func (s *Store) forgetDamage(b Blob) error {
	state := s.lockBlob(b.Digest)
	defer state.Unlock()
	defer s.announce()
	return s.demote(state, b)
}

// demote makes a damaged whole blob partial. It looks first, because the blob
// may have been repaired meanwhile, or the fault may lie with the description.
func (s *Store) demote(state *blobState, b Blob) error {
	state.held = nil
	actual, err := s.VerifyBlob(b.Digest)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil
	case errors.Is(err, ErrCorrupt):
		return os.Rename(s.wholePath(b.Digest), s.partialPath(b.Digest))
	case err == nil && !actual.Equal(b):
		return fmt.Errorf("the image describes blob %s wrongly; build it again: %w", b.Digest, ErrCorrupt)
	}
	return err
}
