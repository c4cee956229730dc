package volumes

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// entry is the host's record of a directory that it has made. Entries go with an uninstall, so a later install removes none of these.
type entry struct {
	Dir   directory `json:"dir"`
	Claim string    `json:"claim"`
	ID    string    `json:"id"`
	// MountPoint is that of its disk.
	MountPoint string `json:"mountPoint"`
	// KeptAt is the newest resourceVersion at which its PersistentVolume was seen to keep the data.
	KeptAt string `json:"keptAt,omitempty"`
}

const entrySuffix = ".volume.json"

func entryPaths(m host.Machine) []string { return m.Glob(plan.VolumesDir + "/*" + entrySuffix) }

// store makes and removes the directories of one host. Each change may be killed at any instant, and run again.
type store struct {
	host.Machine
	// mounts lists all of the host's.
	mounts func() ([]*mountinfo.Info, error)
}

func localStore() store {
	return store{host.Local, func() ([]*mountinfo.Info, error) { return mountinfo.GetMounts(nil) }}
}

func (s store) entryPath(dir directory) string {
	return s.Path(fmt.Sprintf("%s/%x%s", plan.VolumesDir, sha256.Sum256([]byte(dir)), entrySuffix))
}

// create gives the directory's ID. A directory that is there already keeps its content: its claim has come back with a restore.
func (s store) create(dir directory, claim string) (id string, _ error) {
	if err := CheckPath(s.Machine, dir.parent()); err != nil {
		return "", err
	}
	e, recorded, err := record.Load[entry](s.entryPath(dir))
	if err != nil {
		return "", err
	}
	if !recorded && s.Exists(dir.data()) {
		return "", s.checkIsDirectory(dir)
	}
	if !recorded {
		e = entry{Dir: dir, Claim: claim, ID: rand.Text(), MountPoint: s.MountPointOf(dir.parent())}
		if err := record.Save(s.entryPath(dir), e); err != nil {
			return "", err
		}
	}
	if err := checkMounted(s.Machine, string(dir), e.MountPoint); err != nil {
		return "", err
	}
	return e.ID, s.makeDirectories(dir)
}

func (s store) makeDirectories(dir directory) error {
	if err := os.MkdirAll(s.Path(dir.parent()), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(s.Path(string(dir)), 0o700); err != nil {
		return err
	}
	if err := s.checkIsDirectory(dir); err != nil {
		return err
	}
	// It gets its name last, so one that exists has had its mode, and keeps whatever a pod has made of that.
	if staged := s.Path(string(dir) + "/new"); !s.Exists(dir.data()) {
		if err := errors.Join(os.MkdirAll(staged, 0o777), os.Chmod(staged, 0o777)); err != nil {
			return err
		}
		if err := os.Rename(staged, s.Path(dir.data())); err != nil {
			return err
		}
	}
	for made := string(dir); made != "/"; made = path.Dir(made) {
		// A read-only root may refuse this, and has nothing new.
		if err := record.SyncDir(s.Path(made)); err != nil && len(made) >= len(dir.parent()) {
			return err
		}
	}
	return nil
}

func (s store) checkIsDirectory(dir directory) error {
	info, err := os.Lstat(s.Path(string(dir)))
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s has been replaced by a link or a file, and is left as it is", dir)
	}
	return err
}

// remove deletes a directory with its data, if this install made it under that ID.
func (s store) remove(ctx context.Context, dir directory, id string) error {
	e, recorded, err := record.Load[entry](s.entryPath(dir))
	if err != nil {
		return err
	}
	if !s.Exists(string(dir)) {
		if err := checkMounted(s.Machine, string(dir), e.MountPoint); err != nil {
			return err
		}
		if point := s.MountPointOf(dir.parent()); recorded && point != e.MountPoint {
			return fmt.Errorf("%s may be hidden by the mount at %s; delete the PersistentVolume yourself", dir, point)
		}
		return s.forget(dir)
	}
	if !recorded || e.ID != id {
		return fmt.Errorf("this install did not make %s for this PersistentVolume, so its data stays; delete both yourself", dir)
	}
	if err := errors.Join(s.checkIsDirectory(dir), s.checkUnused(dir)); err != nil {
		return err
	}
	// From here on, no pod can get a part of the data.
	if err := os.Rename(s.Path(dir.data()), s.Path(string(dir)+"/removing")); ignoreMissing(err) != nil {
		return err
	}
	// os.RemoveAll keeps a descriptor for each level, and a pod's tree may be deep enough to leave this process none.
	if _, err := command.Run(ctx, "rm", "-rf", "--one-file-system", "--", s.Path(string(dir))); err != nil {
		return fmt.Errorf("remove %s: %w", dir, err)
	}
	if err := record.SyncDir(s.Path(dir.parent())); err != nil {
		return err
	}
	return s.forget(dir)
}

// checkUnused finds mounts in the directory, and of it. It goes by the name, which is unique, and the same under any link.
func (s store) checkUnused(dir directory) error {
	mounts, err := s.mounts()
	name := "/" + path.Base(string(dir)) + "/"
	for _, m := range mounts {
		if strings.Contains(m.Mountpoint+"/", name) || strings.Contains(m.Root+"/", name) {
			return fmt.Errorf("the data of %s stays until %s is unmounted", dir, m.Mountpoint)
		}
	}
	return err
}

// discard removes a directory of this install's only if it is empty.
func (s store) discard(dir directory) error {
	e, recorded, err := record.Load[entry](s.entryPath(dir))
	if err != nil || !recorded {
		return err
	}
	if err := errors.Join(checkMounted(s.Machine, string(dir), e.MountPoint), ignoreMissing(s.checkIsDirectory(dir))); err != nil {
		return err
	}
	for _, empty := range []string{dir.data(), string(dir)} {
		if err := ignoreMissing(syscall.Rmdir(s.Path(empty))); err != nil {
			return fmt.Errorf("keep %s: %w", empty, err)
		}
	}
	return s.forget(dir)
}

func (s store) forget(dir directory) error { return ignoreMissing(os.Remove(s.entryPath(dir))) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
