package coordinator

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const day = 24 * time.Hour

// withArchives gives a master that keeps three scheduled archives, and has ones of these ages.
func withArchives(t *testing.T, ages ...time.Duration) (_ *testHost, _ plan.Spec, paths []string) {
	h := claim(t, 1)[0]
	spec := plan.Spec{Name: "test", Settings: plan.Settings{Backup: plan.Backup{Dir: t.TempDir(), Interval: day, Retention: 3}}}
	for _, age := range ages {
		taken := time.Now().Add(-age)
		path := filepath.Join(spec.Backup.Dir, h.backupName(spec, onSchedule, taken).String())
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Chtimes(path, taken, taken))
		paths = append(paths, path)
	}
	return h, spec, paths
}

func TestWhenAScheduledBackupIsDue(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ages      []time.Duration
		sinceLast time.Duration
		want      bool
	}{
		"after the interval":                              {[]time.Duration{2 * day}, 2 * day, true},
		"within the interval":                             {[]time.Duration{2 * day, time.Hour}, 2 * day, false},
		"beside one from a clock that was ahead":          {[]time.Duration{time.Hour, -365 * day}, 2 * day, false},
		"after the interval, beside such a one":           {[]time.Duration{2 * day, -time.Hour}, 2 * day, true},
		"when the clock jumps just after this agent's":    {[]time.Duration{365 * day}, time.Minute, false},
		"when all are ahead of a clock that was put back": {[]time.Duration{-time.Hour}, 2 * day, true},
	} {
		h, spec, _ := withArchives(t, c.ages...)
		must(t, os.Chtimes(h.dir, time.Time{}, time.Now().Add(-c.ages[0])))
		if due, err := h.backupDue(fsm.State{Spec: spec}, time.Now().Add(-c.sinceLast)); err != nil || due != c.want {
			t.Errorf("%s: due is %t: %v", name, due, err)
		}
	}
}

func TestAnArchiveFromTheFutureIsRotatedOutFirst(t *testing.T) {
	t.Parallel()
	h, spec, paths := withArchives(t, 2*day, day, 0, -365*day)
	must(t, h.rotateBackups(spec, onSchedule, paths[2]))
	if left, _ := filepath.Glob(spec.Backup.Dir + "/*"); !slices.Equal(left, paths[:3]) {
		t.Errorf("these are left: %q", left)
	}
}

func TestAMasterCountsAndRotatesOnlyItsOwnClustersArchives(t *testing.T) {
	t.Parallel()
	for name, firstRelease := range map[string]bool{"a new master": false, "one of the first release": true} {
		h := newHost(t, plan.Master)
		if firstRelease {
			h.entry.ID = pki.NewID()
		}
		enrolment, err := Claim(h.dir, "test", stagedSpec(h).Hosts, h.admission())
		must(t, err)
		h.enrol(t, enrolment)
		spec := plan.Spec{Name: "test", Settings: plan.Settings{Backup: plan.Backup{Dir: t.TempDir(), Interval: day, Retention: 1}}}
		write := func(age time.Duration, end string) string {
			stamp := time.Now().Add(-age).UTC().Format("20060102T150405Z")
			path := filepath.Join(spec.Backup.Dir, "test_"+h.entry.NodeName+"_scheduled_"+stamp+end)
			must(t, os.WriteFile(path, nil, 0o600))
			return path
		}
		own := "_" + enrolment.GetClusterId() + ".backup"
		want := []string{write(3*day, "_kept"+own), write(2*day, own+".copy"), write(2*time.Hour, "_"+pki.NewID()+".backup")}
		write(day+time.Hour, own)
		if withoutID := write(time.Hour, ".backup"); !firstRelease {
			want = append(want, withoutID)
		}
		if due, err := h.backupDue(fsm.State{Spec: spec}, time.Time{}); err != nil || due == firstRelease {
			t.Errorf("%s: due is %t: %v", name, due, err)
		}
		newest := write(0, own)
		must(t, h.rotateBackups(spec, onSchedule, newest))
		if left, _ := filepath.Glob(spec.Backup.Dir + "/*"); !slices.Equal(left, append(want, newest)) {
			t.Errorf("%s leaves %q", name, left)
		}
	}
}

func TestTheCommittedRecipientsOpenEveryArchive(t *testing.T) {
	committed, err := age.GenerateX25519Identity()
	must(t, err)
	asking, err := age.GenerateX25519Identity()
	must(t, err)
	current := contents{BootstrapSecrets: &bootstrapSecrets{}, Kubernetes: &pki.Kubernetes{}}
	current.State.Spec.Backup.Recipients = []string{committed.Recipient().String()}
	empty := sha256.Sum256(nil)
	for _, keys := range [][]age.Identity{{committed}, {committed, asking}} {
		var archive bytes.Buffer
		must(
			t,
			current.writeArchive(
				&archive,
				[]string{asking.Recipient().String()}[:len(keys)-1],
				etcdSnapshot{data: bytes.NewReader(empty[:]), size: sha256.Size},
			),
		)
		if !backup.Encrypted(archive.Bytes()) {
			t.Error("the archive is in the clear")
		}
		for _, key := range keys {
			if _, err := backup.Read(bytes.NewReader(archive.Bytes()), []age.Identity{key}, io.Discard); err != nil {
				t.Errorf("with %d recipient(s): %v", len(keys), err)
			}
		}
	}
}
