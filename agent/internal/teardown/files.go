package teardown

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
)

func remove(path string, how journal.Ownership) error {
	if how == journal.IfEmpty {
		_ = unix.Rmdir(path) // fails when others have come to use it
		return nil
	}
	if err := os.RemoveAll(host.StagingPath(path)); err != nil {
		return err
	}
	// A link is followed only if it was there before us, and led to an empty directory.
	stat := os.Lstat
	if how == journal.Contents {
		stat = os.Stat
	}
	if info, err := stat(path); err == nil && info.IsDir() {
		if err := empty(path); err != nil {
			return err
		}
	}
	if how == journal.Contents {
		return nil
	}
	// A disk that the operator has since mounted here stays mounted.
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}

// empty deletes a directory's contents, but never through a mount: pods' volumes
// are mounted below the kubelet's directory, and their data is not ours.
func empty(path string) error {
	dir, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if err := unmountAll(dir + "/"); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// unmountAll succeeds only when no mount point starts with prefix any more.
func unmountAll(prefix string) error {
	list := func() ([]*mountinfo.Info, error) {
		return mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return !strings.HasPrefix(m.Mountpoint, prefix), false })
	}
	mounts, err := list()
	if err != nil {
		return err
	}
	var cause error
	for _, m := range slices.Backward(mounts) {
		cause = errors.Join(cause, unix.Unmount(m.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW))
	}
	if mounts, err = list(); err != nil || len(mounts) == 0 {
		return err
	}
	return errors.Join(fmt.Errorf("%s is still mounted, so nothing around it was deleted; unmount it and run delete again", mounts[0].Mountpoint), cause)
}
