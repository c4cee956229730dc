package host

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAHostWaitsForTheDiskThatHeldItsData(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	const disk, etcd, link = "/data", "/data/etcd", "/link"
	mounted := []string{disk}
	m := Machine{Root: Root(root), IsDisk: func(path string) bool { return slices.Contains(mounted, path) }}
	fill := func() { must(t, os.WriteFile(root+etcd+"/db", nil, 0o600)) }
	record := func(want ...string) {
		t.Helper()
		if points, err := m.RecordMounts(link); err != nil || !slices.Equal(points, want) {
			t.Errorf("got %v and %v, want %v", points, err, want)
		}
	}
	refuses := func(words string) {
		t.Helper()
		_, recording := m.RecordMounts(link)
		if err := m.CheckMounts(link); recording == nil || !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v and %v, want %q", err, recording, words)
		}
	}
	must(t, os.MkdirAll(root+etcd, 0o700))
	must(t, os.Symlink(root+etcd, root+link))
	record()
	fill()
	record(disk)

	// An old copy may lie under the mount point.
	mounted = nil
	refuses("is not mounted at " + disk)

	mounted = []string{disk}
	must(t, os.Remove(root+etcd+"/db"))
	record(disk) // the disk is there, so this is a loss

	mounted = []string{disk, etcd}
	refuses("is now empty")
	fill()
	record(etcd)
}
