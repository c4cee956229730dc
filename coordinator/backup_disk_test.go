package coordinator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/internal/record"
)

func TestNoBackupGoesUnderTheMountPointOfAMissingDisk(t *testing.T) {
	t.Parallel()
	h, point := bootstrap(t, 1)[0], t.TempDir()
	spec := stagedSpec(h)
	spec.Backup.Dir = filepath.Join(point, "backups")
	commitSpec(t, spec, h)
	noted := filepath.Join(filepath.Dir(h.dir), "backup-mount.json")
	must(t, record.Save(noted, map[string]string{spec.Backup.Dir: point}))
	err := h.saveBackup(t.Context(), onSchedule)
	_, made := os.Stat(spec.Backup.Dir)
	if !errors.Is(made, fs.ErrNotExist) || !strings.Contains(fmt.Sprint(err), "is not mounted at "+point) {
		t.Errorf("got %v, and the directory gives %v", err, made)
	}
}

func TestTheMountOfTheBackupsIsRecorded(t *testing.T) {
	t.Parallel()
	// This is a mount on every Linux that the tests run on.
	const point = "/dev/shm"
	dir, err := os.MkdirTemp(point, "backups-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	h := bootstrap(t, 1)[0]
	spec := stagedSpec(h)
	spec.Backup.Dir = dir
	commitSpec(t, spec, h)
	for range 2 {
		if err := h.saveBackup(t.Context(), onSchedule); !strings.Contains(fmt.Sprint(err), "no etcd member yet") {
			t.Errorf("got %v, want it to come as far as etcd", err)
		}
	}
	points, _, err := record.Load[map[string]string](filepath.Join(filepath.Dir(h.dir), "backup-mount.json"))
	if err != nil || points[dir] != point {
		t.Errorf("recorded %v: %v", points, err)
	}
}
