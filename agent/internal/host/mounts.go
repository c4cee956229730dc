package host

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// isDisk passes over a directory that is mounted on itself, as the kubelet's may be, and over a btrfs subvolume that is no mount.
func isDisk(path string) bool {
	var own, parent syscall.Stat_t
	if syscall.Stat(path, &own) != nil || syscall.Stat(filepath.Dir(path), &parent) != nil || own.Dev == parent.Dev {
		return false
	}
	mounted, _ := mountinfo.Mounted(path)
	return mounted
}

func mountsAround(dir string) []*mountinfo.Info {
	mounts, _ := mountinfo.GetMounts(mountinfo.ParentsFilter(dir)) // nothing is deleted while they cannot be read
	return mounts
}

func (m Machine) mountPointOf(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(m.Path(dir)); err == nil {
			dir = m.trim(resolved)
			break
		}
	}
	for dir != "/" && !m.IsDisk(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// CheckMounts fails if one of these directories is not on the mount where its data was, and so tells
// a disk that is not mounted from an empty one. Data that has moved to a new mount passes.
func (m Machine) CheckMounts(dirs ...string) error {
	recorded, _, err := record.Load[map[string]string](m.Path(plan.MountsFile))
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		was, is := recorded[dir], m.mountPointOf(dir)
		if was == "" || was == is {
			continue
		}
		if was != "/" && !m.IsDisk(was) {
			return fmt.Errorf("the disk that held %s is not mounted at %s, so this host waits", dir, was)
		}
		if m.Vacant(dir) {
			return fmt.Errorf("%s was on the mount %s, and is now empty and on %s, so this host waits", dir, was, is)
		}
	}
	return nil
}

// RecordMounts notes where those of the directories are that hold data. It gives their mount points, but for the root.
func (m Machine) RecordMounts(dirs ...string) ([]string, error) {
	if err := m.CheckMounts(dirs...); err != nil {
		return nil, err
	}
	recorded, _, err := record.Load[map[string]string](m.Path(plan.MountsFile))
	points := map[string]string{}
	for _, dir := range dirs {
		if recorded[dir] != "" || !m.Vacant(dir) {
			points[dir] = m.mountPointOf(dir)
		}
	}
	if err == nil && !maps.Equal(points, recorded) {
		err = record.Save(m.Path(plan.MountsFile), points)
	}
	return lists.Without(slices.Compact(slices.Sorted(maps.Values(points))), "/"), err
}
