package coordinator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/internal/offsite/offsitetest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const oldCopy = "site/test/id/20200101T000000Z.backup"

// vault is an installed cluster that keeps one archive in its bucket, and has oldCopy there.
type vault struct {
	*offsitetest.Server
	t *testing.T

	mu      sync.Mutex
	state   fsm.State
	deposed bool
	taken   int
}

func installedState(settings plan.Backup) fsm.State {
	return fsm.State{
		Stamp: plan.Stamp{ClusterID: "id"}, APIOpen: true, Spec: plan.Spec{Name: "test", Settings: plan.Settings{Backup: settings}},
		Addons: map[string]fsm.AddonRecord{"CoreDNS": {Digest: "applied"}, "kube-proxy": {Digest: "applied"}},
	}
}

func newVault(t *testing.T) *vault {
	v := &vault{Server: offsitetest.New(t), t: t}
	v.Put(oldCopy, nil)
	v.state = installedState(plan.Backup{Interval: day, Retention: 1, S3: v.Settings})
	return v
}

func (v *vault) State() fsm.State {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state
}

func (v *vault) Commit(change fsm.Change) (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.deposed {
		return errors.New("leadership lost")
	}
	v.state, err = v.state.Apply(change)
	return err
}

func (v *vault) edit(change func(*fsm.State)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change(&v.state)
	v.state.Stamp.Generation++
}

// elect begins a leader term.
func (v *vault) elect() *uploader {
	return &uploader{leader: v, dir: v.t.TempDir(), began: time.Now(), write: func(_ context.Context, file *os.File) error {
		v.taken++
		_, err := file.WriteString("age-encryption.org/v1\n")
		return err
	}}
}

// wantAfter reconciles once, and wants so many archives to have been taken in all.
func (v *vault) wantAfter(what string, u *uploader, taken int, warning string) {
	v.t.Helper()
	err := u.reconcile(v.t.Context())
	if v.taken != taken || (err == nil) != (warning == "") || !strings.Contains(fmt.Sprint(err), warning) {
		v.t.Errorf("%s: %d were taken, not %d: %v", what, v.taken, taken, err)
	}
	if left, _ := os.ReadDir(u.dir); len(left) > 0 {
		v.t.Errorf("%s: the disk keeps %v", what, left)
	}
}

func TestOneArchiveGoesOffSiteInEachInterval(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	first, addons := v.elect(), v.state.Addons
	v.edit(func(s *fsm.State) { s.Addons = nil })
	v.wantAfter("during the install", first, 0, "")
	v.edit(func(s *fsm.State) { s.Addons = addons })
	v.wantAfter("after the install", first, 1, "")
	if keys := v.Keys(); len(keys) != 1 || v.State().LastOffSite().URL != "s3://vault/"+keys[0] {
		t.Errorf("the bucket has %q, and the state %+v", keys, v.State().OffSite)
	}
	v.wantAfter("within the interval", first, 1, "")
	v.wantAfter("under a new leader", v.elect(), 1, "")
	v.edit(func(s *fsm.State) { s.OffSite.Taken = time.Now().Add(-2 * day) })
	v.wantAfter("when the date jumps", first, 1, "")
	v.wantAfter("after the interval", v.elect(), 2, "")
	v.edit(func(s *fsm.State) { s.OffSite.Taken = time.Now().Add(day) })
	last := v.elect()
	v.wantAfter("after one from a clock that was ahead", last, 3, "")
	v.edit(func(s *fsm.State) { s.Spec.Backup.Recipients = []string{"age1new"} })
	v.wantAfter("with new recipients", last, 4, "")
	v.edit(func(s *fsm.State) { s.Spec.Backup.Interval, s.OffSite = 0, plan.OffSiteCopy{} })
	v.wantAfter("with no schedule", v.elect(), 4, "")
}

func TestAnInstallThatNeverFinishesIsUploadedAllTheSame(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	u := v.elect()
	v.state.Addons, u.began = nil, time.Now().Add(-installPatience)
	v.wantAfter("in the end", u, 1, "")
}

func TestNothingIsPrunedForACopyThatIsNotGoodAndCommitted(t *testing.T) {
	t.Parallel()
	for warning, spoil := range map[string]func(*vault){
		"other bytes":     func(v *vault) { v.SetFault(offsitetest.Garble) },
		"failed: upload":  func(v *vault) { v.SetFault(offsitetest.Refuse(http.MethodPut)) },
		"leadership lost": func(v *vault) { v.deposed = true },
	} {
		v := newVault(t)
		spoil(v)
		u := v.elect()
		u.retryDelay = longestUploadRetry
		v.wantAfter("the first try", u, 1, warning)
		v.wantAfter("before the next", u, 1, warning)
		if !slices.Contains(v.Keys(), oldCopy) || v.State().OffSite.URL != "" {
			t.Errorf("%s: the bucket has %q, and the state %+v", warning, v.Keys(), v.State().OffSite)
		}
		v.SetFault(nil)
		v.edit(func(*fsm.State) { v.deposed = false })
		v.wantAfter("at the next apply", u, 2, "")
	}
}

func TestABucketThatRefusesToDeleteStillGetsItsCopyOnce(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	v.SetFault(offsitetest.Refuse(http.MethodDelete))
	u := v.elect()
	v.wantAfter("the first", u, 1, "were not removed")
	v.wantAfter("within the interval", u, 1, "were not removed")
}

func TestNewSettingsCallOffAnUploadThatHangs(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	released := make(chan struct{})
	defer close(released)
	v.SetFault(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut {
			v.edit(func(s *fsm.State) { s.Spec.Backup.S3.Folder = "elsewhere" })
			<-released
		}
		return r.Method == http.MethodPut
	})
	u := v.elect()
	v.wantAfter("the one that hangs", u, 1, "")
	v.SetFault(nil)
	v.wantAfter("the next", u, 2, "")
	if keys := v.Keys(); len(keys) != 2 || !strings.HasPrefix(keys[0], "elsewhere/test/id/") {
		t.Errorf("the bucket has %q", keys)
	}
}

func TestAMastersFirstBackupIsDueOnceTheClusterIsInstalled(t *testing.T) {
	t.Parallel()
	h, spec, _ := withArchives(t)
	installed := installedState(spec.Backup)
	installing := installed
	installing.Addons = nil
	for want, state := range map[bool]fsm.State{true: installed, false: installing} {
		if due, err := h.backupDue(state, time.Time{}); err != nil || due != want {
			t.Errorf("with the addons %v, due is %t: %v", state.Addons, due, err)
		}
	}
}

func TestPuttingTheSettingsBackEndsTheWarning(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	u := v.elect()
	v.wantAfter("the first", u, 1, "")
	v.edit(func(s *fsm.State) { s.Spec.Backup.S3.AccessKey = "mistyped" })
	v.wantAfter("with a wrong key", u, 1, "backup.s3.accessKey")
	v.edit(func(s *fsm.State) { s.Spec.Backup.S3 = v.Settings })
	v.wantAfter("with the right one", u, 1, "")
}
