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

// Forget removes the log, and every copy of it, from a host that the roster has made a worker. They hold the cluster's keys.
func Forget(dir string) (err error) {
	copies, _ := filepath.Glob(dir + "*")
	checkpoints, _ := filepath.Glob(filepath.Join(filepath.Dir(dir), "*"+checkpointName+"*"))
	for _, path := range append(copies, checkpoints...) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// Recover makes a stopped master the only member of its raft group, in a new epoch.
// All that its log holds counts as committed. A copy of the old log stays beside dir.
func Recover(dir string, self plan.Host, rejoining []string) error {
	if err := copyLog(dir, asidePath(dir)); err != nil {
		return err
	}
	return recoverLog(dir, self, rejoining)
}

// TryRecover says why Recover would fail, by trying it on a copy.
func TryRecover(dir string, self plan.Host) error {
	trial := dir + "-trial"
	err := errors.Join(os.RemoveAll(trial), copyLog(dir, trial))
	if err == nil {
		err = recoverLog(trial, self, nil)
	}
	return errors.Join(err, os.RemoveAll(trial))
}

func copyLog(dir, to string) error {
	if err := errors.Join(os.Mkdir(to, 0o700), os.CopyFS(to, os.DirFS(dir))); err != nil {
		return fmt.Errorf("copy the raft log: %w", err)
	}
	return nil
}

func recoverLog(dir string, self plan.Host, rejoining []string) error {
	store, snapshots, err := openLog(dir)
	if err != nil {
		return err
	}
	id, address := raftServer(self)
	_, network := raft.NewInmemTransport(address)
	group := raft.Configuration{Servers: []raft.Server{{ID: id, Address: address}}}
	replay := recovering{machine: newMachine(), survivor: self.ID, rejoining: rejoining}
	if err = raft.RecoverCluster(raftSettings(self.ID), replay, store, store, snapshots, network, group); err != nil {
		err = fmt.Errorf("recover the raft log: %w", err)
	}
	return errors.Join(err, store.Close())
}

// recovering starts the new epoch in the very snapshot that holds the new group, so neither exists without the other.
type recovering struct {
	*machine
	survivor  string
	rejoining []string
}

func (r recovering) Snapshot() (raft.FSMSnapshot, error) {
	recovered := r.current()
	var err error
	recovered.State, err = recovered.State.Recovered(r.survivor, r.rejoining)
	survivor, _ := recovered.State.Spec.Host(r.survivor)
	recovered.History = recovered.History.With(plan.Event{Time: time.Now().UTC(), Kind: plan.EventOperator, Host: survivor.Address, Text: "raft and etcd were recovered from this master"})
	return recovered, err
}
