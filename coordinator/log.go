package coordinator

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/sealer-seed/sealer/plan"
)

const keptSnapshots = 2

// logStore remembers whether its last append failed, which raft only logs.
type logStore struct {
	*raftboltdb.BoltStore
	failure atomic.Pointer[error]
}

func (s *logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s *logStore) StoreLogs(logs []*raft.Log) error {
	err := s.BoltStore.StoreLogs(logs)
	s.failure.Store(&err)
	return err
}

// AddToReport says how this member's copy of the log fares, and which of its own background work fails.
func (c *Coordinator) AddToReport(report *plan.Report) {
	report.LogGeneration, report.LogEmpty, report.Conditions = c.Generation(), c.LogEmpty(), c.conditions.read()
	report.CheckpointGeneration = c.checkpoint.Load().State.Stamp.Generation
	if failure := c.store.failure.Load(); failure != nil && *failure != nil {
		report.LogFailure = (*failure).Error()
	}
}

// LogEmpty reports whether this member waits for a leader to send it the log, although the cluster has been bootstrapped.
func (c *Coordinator) LogEmpty() bool {
	return c.raft.LastIndex() == 0 && c.config.Mesh.MemberList().Generation > 0
}

// LogIsEmpty is LogEmpty for a stopped master. A log that cannot be opened may be whole.
func LogIsEmpty(dir string) bool {
	store, snapshots, err := openLog(dir)
	if err != nil {
		return false
	}
	last, err := lastIndex(store, snapshots)
	return errors.Join(err, store.Close()) == nil && last == 0
}

func isDamage(err error) bool {
	return errors.Is(err, bbolterrors.ErrInvalid) || errors.Is(err, bbolterrors.ErrChecksum) || errors.Is(err, errLogCutShort)
}

var errLogCutShort = errors.New("raft's log lacks entries that this master has applied")

// openWholeLog refuses a log that ends before the checkpoint, as when only an old snapshot is left. To lead from it would undo commits.
func openWholeLog(dir string, kept contents) (*logStore, *raft.FileSnapshotStore, error) {
	store, snapshots, err := openLog(dir)
	if err != nil {
		return nil, nil, err
	}
	last, err := lastIndex(store, snapshots)
	if err == nil && last != 0 && last < kept.index {
		err = errLogCutShort
	}
	if err != nil {
		return nil, nil, errors.Join(err, store.Close())
	}
	return store, snapshots, nil
}

// lastIndex is zero for a log with no entry and no snapshot.
func lastIndex(store raft.LogStore, snapshots raft.SnapshotStore) (uint64, error) {
	last, lastErr := store.LastIndex()
	kept, listErr := snapshots.List()
	for _, snapshot := range kept {
		last = max(last, snapshot.Index)
	}
	return last, errors.Join(lastErr, listErr)
}

func openLog(dir string) (*logStore, *raft.FileSnapshotStore, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	snapshots, err := raft.NewFileSnapshotStore(dir, keptSnapshots, os.Stderr)
	if err != nil {
		return nil, nil, fmt.Errorf("open raft's snapshots: %w", err)
	}
	store, err := raftboltdb.New(raftboltdb.Options{Path: filepath.Join(dir, "raft.db"), BoltOptions: &bbolt.Options{Timeout: ioTimeout}})
	if err != nil {
		return nil, nil, fmt.Errorf("open raft's log: %w", err)
	}
	return &logStore{BoltStore: store}, snapshots, nil
}
