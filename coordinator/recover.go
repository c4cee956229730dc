package coordinator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

func asidePath(dir string) string {
	return dir + "-aside-" + time.Now().UTC().Format("20060102T150405.000Z")
}

// SetLogAside leaves a stopped master with an empty log, to be added to a recovered group.
func SetLogAside(dir string) error {
	if err := os.Rename(dir, asidePath(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Forget removes the log, and every copy of it, from a host that the member list has made a worker. They hold the cluster's keys.
func Forget(dir string) error {
	copies, _ := filepath.Glob(dir + "*")
	checkpoints, _ := filepath.Glob(filepath.Join(filepath.Dir(dir), "*"+checkpointName+"*"))
	return errors.Join(lists.Map(append(copies, checkpoints...), os.RemoveAll)...)
}

// Recover makes a stopped master the only member of its raft group, in a new epoch. All that its log
// holds counts as committed, and its checkpoint stands in for a lost log. A copy of the old log stays beside dir.
func Recover(dir string, self plan.Host, rejoining []string) error {
	if err := copyLog(dir, asidePath(dir)); err != nil {
		return err
	}
	return beginEpoch(dir, self, recovered(self, rejoining))
}

// TryRecover says why Recover would fail, by trying it on a copy.
func TryRecover(dir string, self plan.Host) error {
	trial := dir + "-trial"
	err := errors.Join(os.RemoveAll(trial), copyLog(dir, trial))
	if err == nil {
		_, err = rewriteLog(trial, self, recovered(self, nil))
	}
	return errors.Join(err, os.RemoveAll(trial))
}

// RebuildLog makes a stopped master whose log is lost the only member of a new raft group. The state is
// that of its checkpoint, with every host and etcd member as it was.
func RebuildLog(dir string, self plan.Host) error {
	if !LogIsEmpty(dir) {
		return errors.New("this master has a raft log, so none is rebuilt")
	}
	return beginEpoch(dir, self, func(c contents) (contents, error) {
		c.State = c.State.Rebuilt()
		return c.noting(self, "the raft log was rebuilt from this master's checkpoint"), nil
	})
}

// renewal makes the contents of a new epoch from the last of the old one.
type renewal func(contents) (contents, error)

func recovered(self plan.Host, rejoining []string) renewal {
	return func(c contents) (_ contents, err error) {
		c.State, err = c.State.Recovered(self.ID, rejoining)
		return c.noting(self, "raft and etcd were recovered from this master"), err
	}
}

func (c contents) noting(h plan.Host, text string) contents {
	c.History = c.History.With(plan.Event{Time: time.Now().UTC(), Kind: plan.EventOperator, Host: h.Address, Text: text})
	return c
}

func beginEpoch(dir string, self plan.Host, renew renewal) error {
	renewed, err := rewriteLog(dir, self, renew)
	if err != nil {
		return err
	}
	// The old index may lie beyond the new log, which would then count as cut short.
	renewed.index = 0
	return saveCheckpoint(dir, renewed)
}

func copyLog(dir, to string) error {
	if err := errors.Join(os.Mkdir(to, 0o700), os.CopyFS(to, os.DirFS(dir))); err != nil {
		return fmt.Errorf("copy the raft log: %w", err)
	}
	return nil
}

// rewriteLog leaves one snapshot, in which this master is the only member.
func rewriteLog(dir string, self plan.Host, renew renewal) (contents, error) {
	kept, _ := loadCheckpoint(dir) // the log may do without it
	store, snapshots, err := openLog(dir)
	if err != nil {
		return contents{}, err
	}
	id, address := raftServer(self)
	_, network := raft.NewInmemTransport(address)
	group := raft.Configuration{Servers: []raft.Server{{ID: id, Address: address}}}
	replay := &recovering{machine: newMachine(), checkpoint: kept, renew: renew}
	last, err := lastIndex(store, snapshots)
	if err == nil && last > 0 {
		err = raft.RecoverCluster(raftSettings(self.ID), replay, store, store, snapshots, network, group)
	} else if err == nil {
		err = replay.writeFirstSnapshot(snapshots, group, network)
	}
	if err != nil {
		err = fmt.Errorf("recover the raft log: %w", err)
	}
	return replay.renewed, errors.Join(err, store.Close())
}

// recovering starts the new epoch in the very snapshot that holds the new group, so neither exists without the other.
type recovering struct {
	*machine
	checkpoint contents
	renew      renewal
	// renewed is what Snapshot gave.
	renewed contents
}

func (r *recovering) Snapshot() (_ raft.FSMSnapshot, err error) {
	last := r.current()
	if r.checkpoint.newerThan(last) {
		last = r.checkpoint
	}
	if last.State.Stamp.Generation == 0 {
		return nil, errors.New("this master has neither a log nor a checkpoint with the cluster's spec")
	}
	r.renewed, err = r.renew(last)
	return r.renewed, err
}

// writeFirstSnapshot is for an empty log, which raft refuses to recover.
func (r *recovering) writeFirstSnapshot(snapshots raft.SnapshotStore, group raft.Configuration, network raft.Transport) error {
	snapshot, err := r.Snapshot()
	if err != nil {
		return err
	}
	sink, err := snapshots.Create(raft.SnapshotVersionMax, 1, 1, group, 1, network)
	if err != nil {
		return err
	}
	return snapshot.Persist(sink)
}
