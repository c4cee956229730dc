package preflight

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/plan"
)

const (
	// slowSync is the limit that etcd's authors give for a write to its log.
	slowSync    = 10 * time.Millisecond
	syncSamples = 21
	// leastSamples are taken even once syncBudget is spent, so that one stall decides nothing.
	leastSamples = 3
	syncBudget   = 300 * time.Millisecond
	logEntrySize = 2300
)

func (s *inspection) checkSync() {
	if s.request.Role != plan.Master {
		return
	}
	dir := nearestExisting(s.request.DataRoot.Etcd())
	samples, err := timeSyncs(dir)
	if err != nil {
		s.warn("fsync", "see that this disk syncs a small write within "+slowSync.String(), "the speed of %s cannot be measured: %v", dir, err)
		return
	}
	s.judgeSyncs(dir, samples)
}

func (s *inspection) judgeSyncs(dir string, samples []time.Duration) {
	if median := slices.Sorted(slices.Values(samples))[len(samples)/2]; median > slowSync {
		s.warn("fsync", "set dataRoot to a directory on an SSD, or expect etcd to lose its leader under load",
			"a small write to %s takes %s to sync, and etcd wants under %s", dir, median.Round(time.Millisecond), slowSync)
	}
}

// timeSyncs appends as etcd does. Its file never has a name, so not even a kill leaves it behind.
func timeSyncs(dir string) ([]time.Duration, error) {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var samples []time.Duration
	entry := make([]byte, logEntrySize)
	for began := time.Now(); len(samples) < leastSamples || (len(samples) < syncSamples && time.Since(began) < syncBudget); {
		if _, err := file.Write(entry); err != nil {
			return nil, err
		}
		written := time.Now()
		if err := unix.Fdatasync(int(file.Fd())); err != nil {
			return nil, err
		}
		samples = append(samples, time.Since(written))
	}
	return samples, nil
}
