package image

import (
	"fmt"
	"io"
	"os"

	"github.com/gofrs/flock"

	"github.com/sealer-seed/sealer/internal/scratch"
)

// TempFile is a file on the store's disk that lasts until Close.
type TempFile struct {
	*os.File
	store   *Store
	release func()
}

// TempFile makes an empty one. If the process is killed, the store's next writer removes it.
func (s *Store) TempFile() (*TempFile, error) {
	release, err := s.holdIncoming()
	if err != nil {
		return nil, err
	}
	file, err := scratch.File(func() (*os.File, error) { return os.CreateTemp(s.path(incomingDir), "") })
	if err != nil {
		release()
		return nil, err
	}
	return &TempFile{File: file, store: s, release: release}, nil
}

// Writer writes the file from its start, and fails rather than leave less than ReservedBytes free.
func (f *TempFile) Writer() io.Writer {
	return io.MultiWriter(&reserveGuard{store: f.store}, io.NewOffsetWriter(f.File, 0))
}

// Close removes the file.
func (f *TempFile) Close() error {
	defer f.release()
	defer scratch.Remove(f.Name())
	return f.File.Close()
}

// TempDir is TempFile for a directory, which lasts until remove is called.
func (s *Store) TempDir() (path string, remove func(), _ error) {
	release, err := s.holdIncoming()
	if err != nil {
		return "", nil, err
	}
	path, err = scratch.Path(func() (string, error) { return os.MkdirTemp(s.path(incomingDir), "") })
	if err != nil {
		release()
		return "", nil, err
	}
	return path, func() { scratch.Remove(path); release() }, nil
}

// holdIncoming keeps removeAbandoned, in any process, away until release is called.
func (s *Store) holdIncoming() (release func(), _ error) {
	s.removeAbandoned()
	lock := flock.New(s.path(writingFile))
	if err := lock.RLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	release = func() { _ = lock.Close() } // the lock also ends with the process
	if err := os.MkdirAll(s.path(incomingDir), 0o700); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// removeAbandoned empties the incoming directory if nobody is writing, as all in it is then of killed processes.
// It is best effort: what it misses costs only space.
func (s *Store) removeAbandoned() {
	lock := flock.New(s.path(writingFile))
	defer lock.Close()
	alone, _ := lock.TryLock()
	if !alone {
		return
	}
	entries, _ := os.ReadDir(s.path(incomingDir))
	for _, entry := range entries {
		_ = os.RemoveAll(s.path(incomingDir, entry.Name()))
	}
}
