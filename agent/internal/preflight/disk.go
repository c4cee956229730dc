package preflight

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// unpackedFactor is the room that an image takes as programs and container layers, over its size.
const unpackedFactor = 5

// defaultEviction holds the kubelet's own thresholds, as its flag would.
const defaultEviction = "nodefs.available<10%,imagefs.available<15%"

// use is what the install does with a directory.
type use struct {
	dir   string
	bytes int64
	// signal is the name under which the kubelet watches the directory's free space, if it does.
	signal string
}

// fileSystem is the one that holds, or will hold, a directory.
type fileSystem struct {
	// dir is the nearest directory that exists.
	dir    string
	device uint64
	unix.Statfs_t
}

func fileSystemOf(dir string) (fileSystem, error) {
	fs := fileSystem{dir: nearestExisting(dir)}
	var stat unix.Stat_t
	if err := unix.Stat(fs.dir, &stat); err != nil {
		return fs, err
	}
	fs.device = stat.Dev
	err := unix.Statfs(fs.dir, &fs.Statfs_t)
	return fs, err
}

func nearestExisting(dir string) string {
	for !host.Local.Exists(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// checkDisks judges each file system once, with all that goes on it. Any of the directories may be a link or a mount.
func (s *inspection) checkDisks(inspect func(dir string) (fileSystem, error)) {
	root, size := s.request.DataRoot, s.request.ImageBytes
	all := []use{
		{root.Containerd(), unpackedFactor * size, "imagefs.available"},
		{root.Kubelet(), 0, "nodefs.available"},
		{root.Store(), size, ""},
	}
	if s.request.Role == plan.Master {
		all = append(all, use{dir: root.Etcd()})
	}
	var disks []fileSystem
	uses := map[uint64][]use{}
	for _, u := range append(all, use{dir: plan.AgentDir}) {
		fs, err := inspect(u.dir)
		if err != nil {
			s.refuse("disk", "mount its disk, or remove the link that leads nowhere", "%s cannot be examined: %v", fs.dir, err)
			continue
		}
		uses[fs.device] = append(uses[fs.device], u)
		if len(uses[fs.device]) == 1 {
			disks = append(disks, fs)
		}
	}
	for _, fs := range disks {
		s.judgeDisk(fs, uses[fs.device])
	}
}

func (s *inspection) judgeDisk(fs fileSystem, uses []use) {
	remedy := "set dataRoot to a directory on another file system"
	if uses[0].dir == plan.AgentDir {
		remedy = "mount a local disk at " + plan.AgentDir + ", which does not move with dataRoot"
	}
	var taken, floor int64
	for _, u := range uses {
		taken, floor = taken+u.bytes, max(floor, s.evictsBelow(u.signal, int64(fs.Blocks)*fs.Bsize))
	}
	switch free, needed := int64(fs.Bavail)*fs.Bsize, taken+image.ReservedBytes; {
	case fs.Flags&unix.ST_RDONLY != 0:
		s.refuse("disk", remedy, "%s is read-only", fs.dir)
	case slices.Contains([]int64{unix.OVERLAYFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.NFS_SUPER_MAGIC}, fs.Type):
		s.refuse("disk", remedy, "%s is on overlayfs, tmpfs or NFS, where containers and etcd cannot keep their data", fs.dir)
	case free < needed:
		s.refuse("disk", "free some space, or "+remedy, "%s has %d MiB free, and the install needs %d MiB", fs.dir, free>>20, needed>>20)
	case free-taken < floor:
		s.refuse("disk", "free some space, lower eviction-hard in kubernetes.kubelet.extraArgs, or "+remedy,
			"%s will have %d MiB free, and the kubelet evicts pods below %d MiB", fs.dir, (free-taken)>>20, floor>>20)
	}
}

// evictsBelow gives the free bytes under which the kubelet evicts pods. A threshold that is no percentage counts as none.
func (s *inspection) evictsBelow(signal string, size int64) int64 {
	thresholds := s.request.EvictionHard
	// The install turns eviction off on a container's shared disk.
	if thresholds == "" && !s.Facts.Container {
		thresholds = defaultEviction
	}
	for threshold := range strings.SplitSeq(thresholds, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(threshold), "<")
		number, isPercent := strings.CutSuffix(value, "%")
		// The kubelet reads 100% as off.
		if percent, err := strconv.ParseFloat(number, 64); name == signal && isPercent && err == nil && percent < 100 {
			return int64(float64(size) * percent / 100)
		}
	}
	return 0
}

// checkExec finds the places from which the install would run programs, and the kernel would not.
func (s *inspection) checkExec(inspect func(dir string) (fileSystem, error), pluginDir string) {
	noexec := func(dir string) (remedy string, found bool) {
		fs, err := inspect(dir)
		remedy = fmt.Sprintf("mount it with exec, in /etc/fstab too; for %[1]s alone: "+
			"`mkdir -p %[1]s && mount --bind %[1]s %[1]s && mount -o remount,bind,exec %[1]s`", dir)
		return remedy, err == nil && fs.Flags&unix.ST_NOEXEC != 0
	}
	for _, dir := range []string{pluginDir, filepath.Dir(plan.HelmBinary)} {
		if remedy, found := noexec(dir); found {
			s.refuse("noexec", remedy, "%s is on a file system that is mounted noexec, and programs must run from it", dir)
		}
	}
	if remedy, found := noexec(plan.AgentDir); found && s.request.RunsScripts {
		s.warn(
			"noexec",
			"run such a script as `sh x.sh`, or "+remedy,
			"%s is on a file system that is mounted noexec, so a plugin or command cannot run the image's ./x.sh",
			plan.AgentDir,
		)
	}
}
