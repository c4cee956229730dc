package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/sealer-seed/sealer/internal/disk"
	"github.com/sealer-seed/sealer/internal/pause"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/backup"
	"github.com/sealer-seed/sealer/transport/etcd"
)

// The kinds of backup that a master keeps. Each kind has its own retention.
const (
	onSchedule    = "scheduled"
	beforeUpgrade = "upgrade"
)

const (
	scheduleCheck = 10 * time.Second
	scheduleRetry = 5 * time.Minute
)

// Backup writes an archive from this master's own etcd member and its copy of the log.
func (c *Coordinator) Backup(ctx context.Context, w io.Writer, recipients []string) error {
	return c.backup(ctx, recipients, func(int64) (io.Writer, error) { return w, nil })
}

func (c *Coordinator) hasEtcdData(s plan.State) bool {
	return s.APIOpen && s.Seats[c.config.Mesh.Self().ID].Status == plan.SeatVoter
}

// backup tells open the size of the snapshot.
func (c *Coordinator) backup(ctx context.Context, recipients []string, open func(size int64) (io.Writer, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	current := c.machine.current()
	self, _ := current.State.Spec.Host(c.config.Mesh.Self().ID)
	if !c.hasEtcdData(current.State) {
		return errors.New("this master has no etcd member yet")
	}
	client, err := etcd.Connect([]plan.Host{self})
	if err != nil {
		return err
	}
	defer client.Close()
	snapshot, size, err := client.Snapshot(ctx)
	if err != nil {
		return err
	}
	w, err := open(size)
	if err != nil {
		return err
	}
	cluster := backup.Cluster{
		Taken: time.Now().UTC(), State: current.State, Kubernetes: current.State.NewestOnMasters(),
		Keys: *current.Kubernetes, Agents: current.Charter.Authority, Roster: current.roster(),
	}
	cluster.State.Plans = nil
	return backup.Write(w, recipients, cluster, snapshot, size)
}

// backupPrefix names the master too, since the directory may be shared.
func (c *Coordinator) backupPrefix(spec plan.Spec, kind string) string {
	return strings.Join([]string{spec.Name, c.config.Mesh.Self().NodeName, kind, ""}, "_")
}

// keptBackups lists this master's archives of a kind, oldest first.
func (c *Coordinator) keptBackups(spec plan.Spec, kind string) (paths []string, _ error) {
	entries, err := os.ReadDir(spec.Backup.Dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), c.backupPrefix(spec, kind)) && strings.HasSuffix(e.Name(), ".backup") {
			paths = append(paths, filepath.Join(spec.Backup.Dir, e.Name()))
		}
	}
	return paths, err
}

// keepBackup removes an old archive only once the new one is whole on disk.
func (c *Coordinator) keepBackup(ctx context.Context, kind string) error {
	spec := c.machine.state().Spec
	dir := spec.Backup.Dir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A kill leaves the hidden file that was being written.
	unfinished, _ := filepath.Glob(filepath.Join(dir, "."+c.backupPrefix(spec, kind)+"*"))
	for _, path := range unfinished {
		_ = os.Remove(path) // it costs only space
	}
	path := filepath.Join(dir, c.backupPrefix(spec, kind)+time.Now().UTC().Format("20060102T150405Z")+".backup")
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // the next one removes what stays
	if err := c.backup(ctx, spec.Backup.Recipients, func(size int64) (io.Writer, error) { return file, checkRoom(dir, size) }); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	kept, err := c.keptBackups(spec, kind)
	// If the clock has gone back, the newest does not sort last.
	kept = slices.DeleteFunc(kept, func(other string) bool { return other == path })
	for _, old := range kept[:max(0, len(kept)-max(0, spec.Backup.Retention-1))] {
		err = errors.Join(err, os.Remove(old))
	}
	return err
}

func checkRoom(dir string, size int64) error {
	free, err := disk.Free(dir)
	if err != nil {
		return err
	}
	if free-size < image.ReservedBytes {
		return fmt.Errorf("%s has %d MiB free, too little for %d MiB and what etcd needs; free some space, or change backup.dir", dir, free>>20, size>>20)
	}
	return nil
}

// BackupFailure is why the last scheduled backup was not taken, if it was not.
func (c *Coordinator) BackupFailure() error {
	if failure := c.backupFailure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// backUpOnSchedule runs on every master, so the loss of one loses no backup.
func (c *Coordinator) backUpOnSchedule(ctx context.Context) {
	var retryAt time.Time
	var generation uint64
	for pause.For(ctx, scheduleCheck) {
		state := c.machine.state()
		if state.Spec.Backup.Interval == 0 || !c.hasEtcdData(state) {
			c.backupFailure.Store(nil)
			continue
		}
		if generation == state.Stamp.Generation && time.Now().Before(retryAt) {
			continue
		}
		last, err := c.lastScheduled(state.Spec)
		if err == nil && time.Since(last).Abs() >= state.Spec.Backup.Interval {
			taking, cancel := context.WithTimeout(ctx, asideDeadline)
			err = c.keepBackup(taking, onSchedule)
			cancel()
		}
		if c.backupFailure.Store(&err); err != nil {
			c.config.Log.Warn("the scheduled backup failed", "error", err)
			generation, retryAt = state.Stamp.Generation, time.Now().Add(min(scheduleRetry, state.Spec.Backup.Interval))
		}
	}
}

// lastScheduled counts, before the first archive, from when this host became a master, so a restart puts nothing off.
func (c *Coordinator) lastScheduled(spec plan.Spec) (time.Time, error) {
	kept, _ := c.keptBackups(spec, onSchedule) // taking one will say what is wrong
	info, err := os.Stat(append([]string{c.config.Dir}, kept...)[len(kept)])
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
