package teardown

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

// RemoveOwned removes the paths that the journal lists, but for the agent's own, which an uninstall needs to its end.
func RemoveOwned(h *host.Host) (err error) {
	for path := range h.Journal.Read().Listed {
		err = errors.Join(err, h.RemoveListed(path))
	}
	for _, path := range h.RootKubeconfigFiles() {
		err = errors.Join(err, Remove(h.Machine, path, journal.Whole))
	}
	owned := h.Journal.Read().Owned
	// Children sort after their parents, so going backwards empties a directory first.
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(owned))) {
		if path != plan.AgentDir && path != plan.AgentBinary && !TakenOver(h, path) {
			err = errors.Join(err, Remove(h.Machine, path, owned[path]))
		}
	}
	return err
}

// TakenOver reports whether the operator has since mounted or linked other storage at a path of ours.
// All that is there then stays, since ours cannot be told from theirs.
func TakenOver(h *host.Host, path string) bool {
	entries := h.Journal.Read()
	if claimed := entries.Places[path]; claimed != "" {
		return host.PlaceOf(h.Path(path)) != claimed
	}
	dir, err := filepath.EvalSymlinks(h.Path(path))
	if err != nil {
		return false
	}
	mounts := h.MountsAround(dir)
	if entries.Owned[path] == journal.Contents {
		// An earlier agent did not record the place, which may have been a disk of its own, but hardly a share.
		return shared.MatchString(host.HolderOf(dir, mounts).FSType)
	}
	// Remove takes a link away without following it.
	return h.LinkTarget(path) == "" && mountedOver(dir, mounts)
}

var shared = regexp.MustCompile(`^(nfs|cifs|smb|ceph|fuse|9p|virtiofs|lustre)`)

// mountedOver is false for a directory that is bound onto itself, as the kubelet may do with its own.
func mountedOver(dir string, mounts []*mountinfo.Info) bool {
	top, below := host.HolderOf(dir, mounts), host.HolderOf(filepath.Dir(dir), mounts)
	itself := filepath.Join(below.Root, strings.TrimPrefix(dir, below.Mountpoint))
	return top.Mountpoint == dir && (top.Major != below.Major || top.Minor != below.Minor || top.Root != itself)
}

// Remove deletes a path of ours, and unmounts whatever is below it first.
func Remove(m host.Machine, path string, how journal.Ownership) error {
	if how == journal.IfEmpty {
		_ = unix.Rmdir(m.Path(path)) // fails when others have come to use it
		return nil
	}
	if err := m.Files.RemoveAll(host.StagingPath(path)); err != nil {
		return err
	}
	// A link is followed only if it was there before us, and led to an empty directory.
	stat := os.Lstat
	if how == journal.Contents {
		stat = os.Stat
	}
	if info, err := stat(m.Path(path)); err == nil && info.IsDir() {
		if err := empty(m.Path(path)); err != nil {
			return err
		}
	}
	if how == journal.Contents {
		return nil
	}
	// A mount that is here stays.
	if err := m.Files.Remove(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EBUSY) {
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

// mountsAt lists the mounts whose mount points start with prefix.
func mountsAt(prefix string) ([]*mountinfo.Info, error) {
	return mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return !strings.HasPrefix(m.Mountpoint, prefix), false })
}

// unmountAll succeeds only when no mount point starts with prefix any more.
func unmountAll(prefix string) error {
	mounts, err := mountsAt(prefix)
	if err != nil {
		return err
	}
	var cause error
	for _, m := range slices.Backward(mounts) {
		cause = errors.Join(cause, unix.Unmount(m.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW))
	}
	if mounts, err = mountsAt(prefix); err != nil || len(mounts) == 0 {
		return err
	}
	return errors.Join(
		fmt.Errorf("%s is still mounted, so nothing around it was deleted; unmount it and run delete again", mounts[0].Mountpoint),
		cause,
	)
}
