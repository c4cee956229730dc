package volumes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// mountsFile says on which mount each path for volumes was last seen. It is apart from plan.MountsFile, whose
// mounts the kubelet waits for: a host goes on working without its volumes' disk.
const mountsFile = plan.VolumesDir + "/mounts.json"

// CheckPath fails unless new volumes can be made in a directory, which need not exist yet. It notes the directory's mount,
// and so tells a disk that is not mounted from an empty one. That note also tells InCluster that the host has served volumes.
func CheckPath(m host.Machine, dir string) error {
	recorded, _, err := record.Load[map[string]string](m.Path(mountsFile))
	if err != nil {
		return err
	}
	if err := checkMounted(m, dir, recorded[dir]); err != nil {
		return fmt.Errorf("%w; mount it or, if it is gone for good, remove %s on the host", err, mountsFile)
	}
	if err := checkFit(m, dir); err != nil {
		return fmt.Errorf("%w; change that, or storage.local.path", err)
	}
	point := m.MountPointOf(dir)
	if recorded[dir] == point {
		return nil
	}
	if recorded == nil {
		recorded = map[string]string{}
	}
	recorded[dir] = point
	return record.Save(m.Path(mountsFile), recorded)
}

// checkMounted passes if no mount point was recorded.
func checkMounted(m host.Machine, dir, point string) error {
	if point != "" && point != "/" && !m.IsDisk(point) {
		return fmt.Errorf("the disk that held %s is not mounted at %s", dir, point)
	}
	return nil
}

func checkFit(m host.Machine, dir string) error {
	nearest := dir
	for !m.Exists(nearest) {
		nearest = filepath.Dir(nearest)
	}
	resolved, err := filepath.EvalSymlinks(m.Path(nearest))
	if err != nil {
		return fmt.Errorf("%s leads nowhere: %w", nearest, err)
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return err
	}
	// Whoever may rename a volume's directory can put a link to any other in its place.
	shared := info.Mode()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()
	switch mount := host.HolderOf(resolved, m.MountsAround(resolved)); {
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory", nearest)
	case nearest == dir && shared:
		return fmt.Errorf("others than root may write to %s", dir)
	case mount.FSType == "tmpfs" || mount.FSType == "ramfs":
		return fmt.Errorf("%s is on %s, which a reboot empties", dir, mount.FSType)
	case slices.Contains(strings.Split(mount.Options+","+mount.VFSOptions, ","), "ro"):
		return fmt.Errorf("%s is on a read-only mount", dir)
	}
	return nil
}
