package coordinator

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"

	"github.com/sealer-seed/sealer/internal/record"
)

// prepareBackupDir makes the directory, unless the disk or share that held it is not mounted.
// Archives would then go under the mount point, where the disk hides them when it returns.
func (c *Coordinator) prepareBackupDir(dir string) error {
	path := filepath.Join(filepath.Dir(c.config.Dir), "backup-mount.json")
	recorded, _, _ := record.Load[map[string]string](path) // one that is damaged is written again
	if point := recorded[dir]; point != "" && !isMountPoint(point) {
		return fmt.Errorf(
			"the disk that held %s is not mounted at %s; mount it or, if it is gone for good, remove %s on the host",
			dir,
			point,
			path,
		)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	point, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	for !isMountPoint(point) {
		point = filepath.Dir(point)
	}
	if point == recorded[dir] {
		return nil
	}
	return record.Save(path, map[string]string{dir: point})
}

func isMountPoint(path string) bool {
	mounted, _ := mountinfo.Mounted(path) // a path that is missing is none
	return mounted || path == filepath.Dir(path)
}
