package image

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/internal/disk"
)

const (
	storeVersion  = 1
	versionFile   = "sealer-store-version"
	lockFile      = "lock"
	inUseFile     = "in-use"
	writingFile   = "writing"
	indexCopyFile = "index.json.copy"
	blobDir       = "blobs/sha256"
	partialDir    = "partial"
	incomingDir   = "incoming"
)

// Store is an OCI layout directory. Goroutines may share one. Other processes
// may tag, add and read whole blobs, but only one Store may write chunks.
type Store struct {
	dir          string
	freeBytes    func(dir string) (int64, error)
	seal         func(path string, size int64) (Digest, error)
	replaceFile  func(path string, data []byte, mode os.FileMode) error
	ranOutOfRoom atomic.Bool

	mu      sync.Mutex
	states  map[Digest]*blobState
	loaded  map[Digest]loadedImage
	changed chan struct{}
}

// Open opens the store in dir, creating it if need be. It writes nothing to an intact one.
func Open(dir string) (*Store, error) {
	s := &Store{
		dir:         dir,
		freeBytes:   disk.Free,
		seal:        seal,
		replaceFile: atomicwriter.WriteFile,
		states:      map[Digest]*blobState{},
		loaded:      map[Digest]loadedImage{},
		changed:     make(chan struct{}),
	}
	err := s.checkVersion()
	if errors.Is(err, fs.ErrNotExist) {
		err = s.create()
	}
	if err != nil {
		return nil, fmt.Errorf("open the image store %s: %w", dir, err)
	}
	return s, nil
}

// RanOutOfRoom reports whether this Store has refused a write for the sake of the reserve.
func (s *Store) RanOutOfRoom() bool { return s.ranOutOfRoom.Load() }

// Changed returns a channel that closes when this Store next gains or loses a chunk or a blob.
// What other programs do to its files goes unannounced.
func (s *Store) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

func (s *Store) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Store) checkVersion() error {
	data, err := os.ReadFile(s.path(versionFile))
	if err != nil {
		return err
	}
	switch text := strings.Trim(string(data), " \t\r\n\x00"); text {
	case strconv.Itoa(storeVersion):
		return nil
	// A power cut may leave it empty or zeroed. It is then written again, and all else is kept.
	case "":
		return fs.ErrNotExist
	default:
		return fmt.Errorf("its version is %.20q and this program reads version %d; use a newer release", text, storeVersion)
	}
}

// create writes the version file last, so that an interrupted one is done again.
func (s *Store) create() error {
	for _, sub := range []string{blobDir, partialDir, incomingDir} {
		if err := os.MkdirAll(s.path(sub), 0o700); err != nil {
			return err
		}
	}
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return err
	}
	return s.locked(func() error {
		if err := s.checkVersion(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if _, err := os.Stat(s.path(oci.ImageIndexFile)); errors.Is(err, fs.ErrNotExist) {
			tags, err := s.readTags()
			if err != nil {
				return err
			}
			if err := s.writeTags(tags); err != nil {
				return err
			}
		}
		layout := fmt.Appendf(nil, `{"imageLayoutVersion":%q}`, oci.ImageLayoutVersion)
		if err := atomicwriter.WriteFile(s.path(oci.ImageLayoutFile), layout, 0o600); err != nil {
			return err
		}
		return atomicwriter.WriteFile(s.path(versionFile), fmt.Appendln(nil, storeVersion), 0o600)
	})
}

// locked excludes other processes and, since each call opens the file anew, other goroutines.
func (s *Store) locked(do func() error) error {
	lock := flock.New(s.path(lockFile))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return errors.Join(do(), lock.Unlock())
}

func (s *Store) path(elem ...string) string {
	return filepath.Join(append([]string{s.dir}, elem...)...)
}

func (s *Store) wholePath(d Digest) string   { return s.path(blobDir, d.hex()) }
func (s *Store) partialPath(d Digest) string { return s.path(partialDir, d.hex()) }
