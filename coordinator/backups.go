package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/disk"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// The kinds of backup that a master keeps. Each kind has its own retention.
const (
	onSchedule    = "scheduled"
	beforeUpgrade = "upgrade"
	beforeNewKeys = "rotation"
)

const (
	scheduleCheck = 10 * time.Second
	scheduleRetry = 5 * time.Minute
	// clockSlack is how far back a clock may be set without putting an archive in the future.
	clockSlack = time.Minute
)

// Backup writes an archive from this master's own etcd member and what it knows of the log, and says what the archive may lack.
func (c *Coordinator) Backup(ctx context.Context, w io.Writer, request *api.BackupRequest) (gaps []string, _ error) {
	return c.backup(ctx, request, func(int64) (io.Writer, error) {
		c.noteBackup(ctx, request)
		return w, nil
	})
}

func (c *Coordinator) hasEtcdData(s fsm.State) bool {
	return s.APIOpen && s.EtcdMembers[c.config.Mesh.Self().ID].Status == fsm.MemberVoter
}

// backup tells open the size of the snapshot.
func (c *Coordinator) backup(
	ctx context.Context,
	request *api.BackupRequest,
	open func(size int64) (io.Writer, error),
) (gaps []string, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	known := c.lastKnown()
	self, _ := known.State.Spec.Host(c.config.Mesh.Self().ID)
	if known.State.Stamp.Generation == 0 {
		return nil, fmt.Errorf("this master has neither a raft log nor %s, so it lacks the cluster's spec and keys", checkpointPath(c.config.Dir))
	}
	if !c.hasEtcdData(known.State) {
		return nil, errors.New("this master has no etcd member yet")
	}
	snapshot, err := snapshotEtcd(ctx, self, known.State.Spec.DataRoot, request.GetWithoutQuorum())
	if err != nil {
		return nil, err
	}
	if _, leader := c.raft.LeaderWithID(); leader == "" {
		snapshot.gaps = append(
			snapshot.gaps,
			fmt.Sprintf("any change of the spec after generation %d, as %s knew no leader", known.State.Stamp.Generation, self.Address),
		)
	}
	w, err := open(snapshot.size)
	if err != nil {
		return nil, err
	}
	return snapshot.gaps, known.writeArchive(w, request.GetRecipients(), snapshot)
}

// writeArchive adds the committed recipients to those that were asked for, so a stale Clusterfile undoes no encryption.
func (c contents) writeArchive(w io.Writer, asked []string, snapshot etcdSnapshot) error {
	recipients := slices.Concat(c.State.Spec.Backup.Recipients, asked)
	slices.Sort(recipients)
	cluster := backup.Cluster{
		Taken: time.Now().UTC(), State: c.State, Kubernetes: c.State.NewestOnMasters(),
		Keys: *c.Kubernetes, MemberList: c.memberList(), Gaps: snapshot.gaps,
	}
	cluster.State.Plans = nil
	return backup.Write(w, slices.Compact(recipients), cluster, snapshot.data, snapshot.size)
}

// backupName has the master and the cluster's ID, since the directory may be shared, and may outlive the cluster.
func (c *Coordinator) backupName(spec plan.Spec, kind string, taken time.Time) backup.Name {
	mesh := c.config.Mesh
	return backup.Name{Cluster: spec.Name, Node: mesh.Self().NodeName, Kind: kind, Taken: taken, ClusterID: mesh.MemberList().ClusterID}
}

// archives lists this master's archives of a kind, oldest first. Those that are dated ahead of the clock
// come apart: either they or the clock are wrong, so they say nothing of when the last backup was taken.
func (c *Coordinator) archives(spec plan.Spec, kind string) (past, future []string, _ error) {
	entries, err := os.ReadDir(spec.Backup.Dir)
	for _, e := range entries {
		path := filepath.Join(spec.Backup.Dir, e.Name())
		taken, ours := c.takenAt(spec, kind, path)
		if ours && time.Until(taken) > clockSlack {
			future = append(future, path)
		} else if ours {
			past = append(past, path)
		}
	}
	return past, future, err
}

// takenAt goes by the name, since a share stamps its files by another clock.
func (c *Coordinator) takenAt(spec plan.Spec, kind, path string) (_ time.Time, ours bool) {
	name, parsed := backup.ParseName(filepath.Base(path))
	own := c.backupName(spec, kind, name.Taken)
	// Only a master that the first release enrolled can have written a name with no ID.
	if name.ClusterID == "" && !pki.IsDerivedID(c.config.Mesh.Self().ID) {
		own.ClusterID = ""
	}
	return name.Taken, parsed && name == own
}

// saveBackup removes an old archive only once the new one is whole on disk.
func (c *Coordinator) saveBackup(ctx context.Context, kind string) error {
	spec := c.lastKnown().State.Spec
	dir := spec.Backup.Dir
	if err := c.prepareBackupDir(dir); err != nil {
		return err
	}
	name := c.backupName(spec, kind, time.Now())
	// A kill leaves the hidden file that was being written.
	unfinished, _ := filepath.Glob(filepath.Join(dir, "."+name.Prefix()+"*"))
	for _, path := range unfinished {
		_ = os.Remove(path) // it costs only space
	}
	path := filepath.Join(dir, name.String())
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // the next one removes what stays
	if len(spec.Backup.Recipients) == 0 {
		if err := backup.RequirePrivate(file.File); err != nil {
			return err
		}
	}
	open := func(size int64) (io.Writer, error) {
		return file, checkRoom(dir, size, "free some space, or change backup.dir")
	}
	// One without etcd's quorum, or of corrupt data, would only push a good one out.
	if _, err := c.backup(ctx, &api.BackupRequest{}, open); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return c.rotateBackups(spec, kind, path)
}

// rotateBackups spares the archive that was just taken. Those from the future go first, or they would outlast all others.
func (c *Coordinator) rotateBackups(spec plan.Spec, kind, newest string) error {
	past, future, err := c.archives(spec, kind)
	if len(future) > 0 {
		c.config.Log.Warn("backups are dated ahead of this host's clock, and are the first to go", "archives", future)
	}
	kept := lists.Without(slices.Concat(future, past), newest)
	for _, old := range kept[:max(0, len(kept)-max(0, spec.Backup.Retention-1))] {
		err = errors.Join(err, os.Remove(old))
	}
	return err
}

func checkRoom(dir string, size int64, remedy string) error {
	free, err := disk.Free(dir)
	if err != nil {
		return err
	}
	if free-size < image.ReservedBytes {
		return fmt.Errorf(
			"%s has %d MiB free, too little for %d MiB and %d MiB to spare; %s",
			dir,
			free>>20,
			size>>20,
			image.ReservedBytes>>20,
			remedy,
		)
	}
	return nil
}

// backupSchedule runs on every master, so the loss of one loses no backup.
func (c *Coordinator) backupSchedule() Reconcile {
	var failure error
	var retryAt time.Time
	var generation uint64
	lastTaken := map[string]time.Time{}
	return func(ctx context.Context) error {
		state := c.lastKnown().State
		if state.Spec.Backup.Interval == 0 || !c.hasEtcdData(state) {
			return nil
		}
		if generation == state.Stamp.Generation && time.Now().Before(retryAt) {
			return failure
		}
		ctx, cancel := context.WithTimeout(ctx, asideDeadline)
		defer cancel()
		due, err := c.backupDue(state, lastTaken[state.Spec.Backup.Dir])
		if err == nil && due {
			err = c.saveBackup(ctx, onSchedule)
		}
		if err != nil {
			failure = errors.New("its scheduled backup failed: " + command.Tail(err.Error()))
			generation, retryAt = state.Stamp.Generation, time.Now().Add(min(scheduleRetry, state.Spec.Backup.Interval))
			return failure
		}
		if due {
			lastTaken[state.Spec.Backup.Dir] = time.Now()
		}
		return nil
	}
}

// backupDue also waits an interval after this process's own last backup. That is
// measured on the monotonic clock, so no jump of the date makes archives rotate faster.
func (c *Coordinator) backupDue(state fsm.State, lastTaken time.Time) (bool, error) {
	spec := state.Spec
	if time.Since(lastTaken) < spec.Backup.Interval {
		return false, nil
	}
	past, future, _ := c.archives(spec, onSchedule) // taking one will say what is wrong
	if len(past) > 0 {
		taken, _ := c.takenAt(spec, onSchedule, past[len(past)-1])
		return time.Since(taken) >= spec.Backup.Interval, nil
	}
	if len(future) > 0 || planner.Installed(state) {
		return true, nil
	}
	// An install that does not finish counts from when this host became a master, so a restart puts nothing off.
	info, err := os.Stat(c.config.Dir)
	if err != nil {
		return false, err
	}
	return time.Since(info.ModTime()).Abs() >= spec.Backup.Interval, nil
}
