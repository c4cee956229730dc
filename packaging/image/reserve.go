package image

import (
	"fmt"
	"io"
)

// ReservedBytes is the room that a store leaves free on its disk. On a host, etcd and raft must go on writing there.
const ReservedBytes = 512 << 20

// checkRoom refuses a write to one of the store's directories that would eat into the reserve.
func (s *Store) checkRoom(dir string, size int) error {
	free, err := s.freeBytes(s.path(dir))
	if err != nil {
		return fmt.Errorf("measure the free space of %s: %w", s.dir, err)
	}
	if free-int64(size) < ReservedBytes {
		s.ranOutOfRoom.Store(true)
		return fmt.Errorf("the disk of %s has %d MiB free, and the image store leaves %d MiB for other programs; free some space there",
			s.dir, free>>20, ReservedBytes>>20)
	}
	return nil
}

// ReserveGuard gives a writer that keeps nothing, and fails before as many bytes in a TempDir would eat into the reserve.
func (s *Store) ReserveGuard() io.Writer { return &reserveGuard{store: s} }

// reserveGuard fails a stream that is about to eat into the reserve. It writes nothing itself.
type reserveGuard struct {
	store *Store
	// allowed is how much more may pass before the disk is measured again.
	allowed int
}

func (g *reserveGuard) Write(p []byte) (int, error) {
	if len(p) > g.allowed {
		g.allowed = len(p) + ChunkSize
		if err := g.store.checkRoom(incomingDir, g.allowed); err != nil {
			return 0, err
		}
	}
	g.allowed -= len(p)
	return len(p), nil
}
