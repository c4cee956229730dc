package coordinator

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const (
	checkpointName = "checkpoint.json"
	// restPerCheckpoint keeps the writing to a tenth of the time, however large the cluster.
	restPerCheckpoint = 9
	checkpointRest    = 500 * time.Millisecond
	checkpointRetry   = 10 * time.Second
)

// checkpoint is the newest contents that a master has applied, in a file outside raft's directory.
// Raft applies nothing after a restart until it has a leader, and nothing at all once its log is lost.
type checkpoint struct {
	// Index is that of the last entry applied, or zero if the contents came in a snapshot.
	Index    uint64   `json:"index"`
	Contents contents `json:"contents"`
}

func checkpointPath(dir string) string { return filepath.Join(filepath.Dir(dir), checkpointName) }

// loadCheckpoint gives empty contents if there is no file.
func loadCheckpoint(dir string) (contents, error) {
	kept, _, err := record.Load[checkpoint](checkpointPath(dir))
	if err != nil {
		return contents{}, err
	}
	kept.Contents.index = kept.Index
	return kept.Contents, nil
}

// CheckpointReach says how far the checkpoint beside dir has come. One that cannot be read has come nowhere.
func CheckpointReach(dir string) (_ plan.Stamp, index uint64) {
	kept, _ := loadCheckpoint(dir)
	return kept.State.Stamp, kept.index
}

func saveCheckpoint(dir string, c contents) error {
	return record.Save(checkpointPath(dir), checkpoint{Index: c.index, Contents: c})
}

func (c contents) newerThan(other contents) bool {
	return cmp.Or(c.State.Stamp.Compare(other.State.Stamp), cmp.Compare(c.index, other.index)) > 0
}

// lastKnown is the newest that this master knows to have been committed. It is for answers that need no quorum.
func (c *Coordinator) lastKnown() contents {
	current := c.machine.current()
	if kept := *c.checkpoint.Load(); kept.newerThan(current) {
		return kept
	}
	return current
}

// maintainCheckpoint follows the state machine until ctx ends.
func (c *Coordinator) maintainCheckpoint(ctx context.Context) {
	for ctx.Err() == nil {
		_, outdated := c.machine.watch()
		began := time.Now()
		if !c.renewCheckpoint() {
			sleep.For(ctx, checkpointRetry)
			continue
		}
		sleep.For(ctx, max(checkpointRest, restPerCheckpoint*time.Since(began)))
		sleep.UntilWoken(ctx, outdated)
	}
}

// renewCheckpoint never goes back, as the state machine does while it replays the log. It reports whether the file is up to date.
func (c *Coordinator) renewCheckpoint() bool {
	current := c.machine.current()
	if current.State.Stamp.Generation == 0 || !current.newerThan(*c.checkpoint.Load()) {
		return true
	}
	if err := saveCheckpoint(c.config.Dir, current); err != nil {
		c.config.Log.Warn("the checkpoint of the raft log cannot be written", "error", err)
		return false
	}
	c.checkpoint.Store(&current)
	return true
}
