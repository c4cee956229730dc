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
	disk, etcd, link := root+"/data", root+"/data/etcd", root+"/link"
	mounted := []string{disk}
	m := Mounts{File: root + "/mounts.json", IsDisk: func(path string) bool { return slices.Contains(mounted, path) }}
	fill := func() { must(t, os.WriteFile(etcd+"/db", nil, 0o600)) }
	record := func(want ...string) {
		t.Helper()
		if points, err := m.Record(link); err != nil || !slices.Equal(points, want) {
			t.Errorf("got %v and %v, want %v", points, err, want)
		}
	}
	refuses := func(words string) {
		t.Helper()
		_, recording := m.Record(link)
		if err := m.Check(link); recording == nil || !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v and %v, want %q", err, recording, words)
		}
	}
	must(t, os.MkdirAll(etcd, 0o700))
	must(t, os.Symlink(etcd, link))
	record()
	fill()
	record(disk)

	// An old copy may lie under the mount point.
	mounted = nil
	refuses("is not mounted at " + disk)

	mounted = []string{disk}
	must(t, os.Remove(etcd+"/db"))
	record(disk) // the disk is there, so this is a loss

	mounted = []string{disk, etcd}
	refuses("is now empty")
	fill()
	record(etcd)
}
