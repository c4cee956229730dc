package userfiles

import (
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// WritePrivate replaces a file that only its owner may read, and makes its directory if need be. No reader sees a part of it.
func WritePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, 0o600)
}
