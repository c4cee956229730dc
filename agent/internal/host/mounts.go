package host

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/record"
)

// Mounts remembers on which mount each directory of data was, to tell a disk that is not mounted from an empty one.
type Mounts struct {
	// File holds the mount points, by directory.
	File string
	// IsDisk reports whether another file system is mounted at a path.
	IsDisk func(path string) bool
}

// SystemMounts are this host's.
var SystemMounts = Mounts{File: plan.MountsFile, IsDisk: isDisk}

// isDisk passes over a directory that is mounted on itself, as the kubelet's may be, and over a btrfs subvolume that is no mount.
func isDisk(path string) bool {
	var own, parent syscall.Stat_t
	if syscall.Stat(path, &own) != nil || syscall.Stat(filepath.Dir(path), &parent) != nil || own.Dev == parent.Dev {
		return false
	}
	mounted, _ := mountinfo.Mounted(path)
	return mounted
}

func (m Mounts) pointOf(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
			break
		}
	}
	for dir != "/" && !m.IsDisk(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// Check fails if one of these directories is not on the mount where its data was. Data that has moved to a new mount passes.
func (m Mounts) Check(dirs ...string) error {
	recorded, _, err := record.Load[map[string]string](m.File)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		switch was, is := recorded[dir], m.pointOf(dir); {
		case was == "" || was == is:
		case was != "/" && !m.IsDisk(was):
			return fmt.Errorf("the disk that held %s is not mounted at %s, so this host waits", dir, was)
		case Vacant(dir):
			return fmt.Errorf("%s was on the mount %s, and is now empty and on %s, so this host waits", dir, was, is)
		}
	}
	return nil
}

// Record notes where those of the directories are that hold data. It gives their mount points, but for the root.
func (m Mounts) Record(dirs ...string) ([]string, error) {
	if err := m.Check(dirs...); err != nil {
		return nil, err
	}
	recorded, _, err := record.Load[map[string]string](m.File)
	points := map[string]string{}
	for _, dir := range dirs {
		if recorded[dir] != "" || !Vacant(dir) {
			points[dir] = m.pointOf(dir)
		}
	}
	if err == nil && !maps.Equal(points, recorded) {
		err = record.Save(m.File, points)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(points))), func(point string) bool { return point == "/" }), err
}
