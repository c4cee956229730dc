package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/offsite"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// longestUploadRetry ends the doubling of the wait after a failure.
	longestUploadRetry = 30 * time.Minute
	// installPatience is how long the first copy waits for an install that does not finish.
	installPatience = 15 * time.Minute
)

// uploader takes the off-site backups of one leader term. The last good one is
// in the replicated state, so however the leader changes there is one in each interval.
type uploader struct {
	leader interface {
		State() fsm.State
		Commit(fsm.Change) error
	}
	// dir holds an archive while it is sent, and write makes it.
	dir   string
	write func(context.Context, *os.File) error

	// began and uploaded are on the monotonic clock, so no jump of the date makes archives rotate faster.
	began, uploaded time.Time
	// unpruned is why the last good copy left older ones behind.
	unpruned error
	// failure is that of the last try, which was made at generation.
	failure    error
	generation uint64
	retryAt    time.Time
	retryDelay time.Duration
}

// keepOffSite uploads until ctx ends.
func (t *leaderTerm) keepOffSite(ctx context.Context) {
	u := &uploader{leader: t, dir: filepath.Dir(t.config.Dir), began: time.Now()}
	u.write = func(ctx context.Context, file *os.File) error {
		ctx, cancel := context.WithTimeout(ctx, asideDeadline)
		defer cancel()
		_, err := t.backup(ctx, &api.BackupRequest{}, func(size int64) (io.Writer, error) {
			return file, checkRoom(u.dir, size, "free some space on "+t.config.Mesh.Self().NodeName)
		})
		return err
	}
	t.repeat(ctx, &t.controllerConditions, plan.OffSiteBackup, scheduleCheck, u.reconcile)
}

func (u *uploader) reconcile(ctx context.Context) error {
	state := u.leader.State()
	settings := state.Spec.Backup
	switch {
	case !settings.S3.On() || settings.Interval == 0:
		return nil
	case !u.due(state):
		return u.unpruned
	case u.generation == state.Stamp.Generation && time.Now().Before(u.retryAt):
		return u.failure
	}
	ctx, cancel := u.whileSettingsHold(ctx, settings)
	defer cancel()
	stored, err := u.upload(ctx, state)
	if !stored && ctx.Err() == nil {
		u.failure = errors.New("the off-site backup failed: " + command.Tail(err.Error()))
		u.retryDelay = min(max(2*u.retryDelay, scheduleCheck), longestUploadRetry, settings.Interval)
		u.generation, u.retryAt = state.Stamp.Generation, time.Now().Add(u.retryDelay)
		return u.failure
	}
	u.unpruned, u.retryDelay = nil, 0
	if err != nil && ctx.Err() == nil {
		u.unpruned = errors.New("old off-site backups were not removed: " + command.Tail(err.Error()))
	}
	return u.unpruned
}

func (u *uploader) due(s fsm.State) bool {
	last, interval := s.LastOffSite(), s.Spec.Backup.Interval
	switch age := time.Since(last.Taken); {
	case !s.APIOpen:
		return false
	case s.OffSite.Taken.IsZero():
		return planner.Installed(s) || time.Since(u.began) >= min(interval, installPatience)
	case last.Settings != s.Spec.Backup.UploadDigest():
		return true
	default:
		return time.Since(u.uploaded) >= interval && (age >= interval || age < -clockSlack)
	}
}

// whileSettingsHold calls off an upload, which has no deadline, once it would go to the wrong place or under the wrong keys.
func (u *uploader) whileSettingsHold(ctx context.Context, settings plan.Backup) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		digest := settings.UploadDigest()
		sleep.While(ctx, func() bool { return u.leader.State().Spec.Backup.UploadDigest() == digest })
	}()
	return ctx, cancel
}

// upload reports whether a good copy was stored. It prunes only once that is committed, which a deposed leader cannot do.
func (u *uploader) upload(ctx context.Context, s fsm.State) (stored bool, _ error) {
	settings := s.Spec.Backup
	bucket, err := offsite.Open(settings.S3, s.Spec.Name, proxyOf(s.Spec))
	if err != nil {
		return false, err
	}
	defer bucket.Close()
	// A bucket that is out of reach is to cost etcd no snapshot.
	if _, err := bucket.List(ctx); err != nil {
		return false, err
	}
	began := time.Now()
	archive, err := u.send(ctx, bucket, s.Stamp.ClusterID)
	if err != nil {
		return false, err
	}
	record := fsm.RecordOffSite{Place: settings.S3.Place(), Settings: settings.UploadDigest(), URL: archive.URL, Taken: archive.Taken}
	if err := u.leader.Commit(record); err != nil {
		return false, err
	}
	u.uploaded = began
	return true, bucket.Prune(ctx, archive, s.LastOffSite().Taken, u.leader.State().Spec.Backup.Retention)
}

// send goes through a file, since etcd cannot reuse its free pages for as long as a snapshot is being read.
func (u *uploader) send(ctx context.Context, bucket *offsite.Bucket, clusterID string) (offsite.Archive, error) {
	file, err := os.CreateTemp(u.dir, ".off-site-")
	if err != nil {
		return offsite.Archive{}, err
	}
	defer file.Close()
	// With no name, it does not outlast a kill.
	if err := os.Remove(file.Name()); err != nil {
		return offsite.Archive{}, err
	}
	taken := time.Now()
	if err := u.write(ctx, file); err != nil {
		return offsite.Archive{}, fmt.Errorf("take the archive: %w", err)
	}
	info, err := file.Stat()
	if err != nil {
		return offsite.Archive{}, err
	}
	return bucket.Upload(ctx, clusterID, taken, io.NewSectionReader(file, 0, info.Size()))
}

func proxyOf(spec plan.Spec) offsite.Proxy {
	p := spec.EffectiveProxy()
	choose := (&httpproxy.Config{HTTPProxy: p.HTTP, HTTPSProxy: p.HTTPS, NoProxy: strings.Join(p.NoProxy, ",")}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
}
