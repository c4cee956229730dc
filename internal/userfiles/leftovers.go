package userfiles

import (
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const tempPrefix = ".sealer-"

var tempName = regexp.MustCompile(`^` + regexp.QuoteMeta(tempPrefix) + `\d+$`)

// removeLeftovers removes the files of a Replace that was killed. It is best effort: what it misses costs only space.
func removeLeftovers(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !tempName.MatchString(entry.Name()) || !entry.Type().IsRegular() {
			continue
		}
		info, err := entry.Info()
		// A file that has only just been made may not be marked yet.
		if err != nil || (info.Size() == 0 && time.Since(info.ModTime()) < time.Minute) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if !inUse(path) {
			_ = os.Remove(path)
		}
	}
}
