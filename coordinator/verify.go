package coordinator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/internal/record"
)

// VerifyLog says why this build could not read a stopped master's snapshots or log. A worker has neither.
func VerifyLog(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	store, snapshots, err := openLog(dir)
	if err != nil {
		return err
	}
	_, _, bootstrapSecretsErr := record.Load[bootstrapSecrets](bootstrapSecretsPath(dir))
	if err := errors.Join(bootstrapSecretsErr, verifySnapshots(snapshots), verifyEntries(store), store.Close()); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return nil
}

func verifySnapshots(snapshots raft.SnapshotStore) error {
	kept, err := snapshots.List()
	if err != nil {
		return err
	}
	for _, meta := range kept {
		_, snapshot, err := snapshots.Open(meta.ID)
		if err == nil {
			err = errors.Join(newMachine().Restore(snapshot), snapshot.Close())
		}
		if err != nil {
			return fmt.Errorf("snapshot %s: %w", meta.ID, err)
		}
	}
	return nil
}

func verifyEntries(store raft.LogStore) error {
	first, firstErr := store.FirstIndex()
	last, lastErr := store.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return err
	}
	for index := max(first, 1); index <= last; index++ {
		var log raft.Log
		err := store.GetLog(index, &log)
		if err == nil && log.Type == raft.LogCommand {
			_, err = record.Unmarshal[entry](log.Data)
		}
		// A snapshot from the leader leaves a gap.
		if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
			return fmt.Errorf("entry %d of the raft log: %w", index, err)
		}
	}
	return nil
}
