package preflight

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// disk is an ext4 of 40 GiB.
func disk(freeGiB uint64) unix.Statfs_t {
	return unix.Statfs_t{Type: unix.EXT4_SUPER_MAGIC, Bsize: 1 << 30, Blocks: 40, Bavail: freeGiB}
}

// mounted stands in for a host with an empty root disk, and one more file system.
func mounted(at string, stat unix.Statfs_t) func(string) (fileSystem, error) {
	return func(dir string) (fileSystem, error) {
		if strings.HasPrefix(dir, at) {
			return fileSystem{at, 2, stat}, nil
		}
		return fileSystem{"/", 1, disk(40)}, nil
	}
}

func (s *inspection) said() string {
	var text strings.Builder
	for _, f := range s.Findings {
		fmt.Fprintf(&text, "warning %t: %s", f.Warning, f.Problem)
	}
	return text.String()
}

func TestEveryDiskOfTheInstallIsJudged(t *testing.T) {
	tmpfs := disk(40)
	tmpfs.Type = unix.TMPFS_MAGIC
	for name, c := range map[string]struct {
		at        string
		stat      unix.Statfs_t
		eviction  string
		container bool
		want      string
	}{
		"room enough":                 {at: "/data", stat: disk(8)},
		"too full for the kubelet":    {at: "/data", stat: disk(7), want: "/data will have 5632 MiB free, and the kubelet evicts pods below 6144 MiB"},
		"with lower thresholds":       {at: "/data", stat: disk(7), eviction: "memory.available<50%, imagefs.available<5%"},
		"in a container":              {at: "/data", stat: disk(7), container: true},
		"in a container that evicts":  {at: "/data", stat: disk(7), container: true, eviction: defaultEviction, want: "evicts pods"},
		"the kubelet's own disk":      {at: "/data/kubelet", stat: disk(5)},
		"the kubelet's own, too full": {at: "/data/kubelet", stat: disk(3), want: "evicts pods below 4096 MiB"},
		"etcd in memory":              {at: "/data/etcd", stat: tmpfs, want: "/data/etcd is on overlayfs, tmpfs or NFS"},
		"the agent's files in memory": {at: "/var", stat: tmpfs, want: "/var is on overlayfs, tmpfs or NFS"},
		"no room for the agent":       {at: "/var", stat: disk(0), want: "/var has 0 MiB free, and the install needs 512 MiB"},
		"no room for the image":       {at: "/data", stat: disk(1), want: "/data has 1024 MiB free, and the install needs 2048 MiB"},
	} {
		s := inspection{request: api.PreflightRequest{Role: plan.Master, DataRoot: "/data", ImageBytes: 256 << 20, EvictionHard: c.eviction}}
		s.Facts.Container = c.container
		s.checkDisks(mounted(c.at, c.stat))
		if got := s.said(); !strings.Contains(got, c.want) || len(s.Findings) != min(len(c.want), 1) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestNoexecMattersOnlyWhereProgramsRun(t *testing.T) {
	noexec := disk(40)
	noexec.Flags = unix.ST_NOEXEC
	for _, c := range []struct {
		at      string
		scripts bool
		want    string
	}{
		{"/var", false, ""},
		{"/var", true, "warning true: /var/lib/sealer is on a file system that is mounted noexec"},
		{"/opt", false, "warning false: /opt/cni/bin is on a file system that is mounted noexec"},
	} {
		s := inspection{request: api.PreflightRequest{RunsScripts: c.scripts}}
		s.checkExec(mounted(c.at, noexec), "/opt/cni/bin")
		if got := s.said(); !strings.HasPrefix(got, c.want) || len(s.Findings) != min(len(c.want), 1) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
