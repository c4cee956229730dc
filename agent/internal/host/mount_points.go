package host

import (
	"strings"

	"github.com/moby/sys/mountinfo"
)

// MountPointOf gives the mount point of the disk that holds dir, or would.
func (m Machine) MountPointOf(dir string) string { return m.mountPointOf(dir) }

// HolderOf gives the topmost of the mounts in which dir lies, or an empty one.
func HolderOf(dir string, mounts []*mountinfo.Info) *mountinfo.Info {
	holder := &mountinfo.Info{}
	for _, m := range mounts {
		if strings.HasPrefix(dir+"/", strings.TrimSuffix(m.Mountpoint, "/")+"/") && len(m.Mountpoint) >= len(holder.Mountpoint) {
			holder = m
		}
	}
	return holder
}
