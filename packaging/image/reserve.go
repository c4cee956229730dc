package image

import "fmt"

// ReservedBytes is the room that chunks leave free on a host's disk, where etcd and raft must go on writing.
const ReservedBytes = 512 << 20

// checkRoom refuses a write that would eat into the reserve.
func (s *Store) checkRoom(size int) error {
	free, err := s.freeBytes(s.path(partialDir))
	if err != nil {
		return fmt.Errorf("measure the free space of %s: %w", s.dir, err)
	}
	if free-int64(size) < ReservedBytes {
		return fmt.Errorf("the disk of %s has %d MiB free, and the image store leaves %d MiB for etcd and raft; free some space there",
			s.dir, free>>20, ReservedBytes>>20)
	}
	return nil
}
