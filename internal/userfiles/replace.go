package userfiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/internal/scratch"
)

// UnwritableError says that nothing was tried, because no file can be put at the path that the user named.
type UnwritableError struct{ error }

func (e UnwritableError) Unwrap() error { return e.error }

// Replace has fill write a new file. What is at path gives way to it only once it is whole and on disk.
func Replace(path string, mode fs.FileMode, fill func(*os.File) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return UnwritableError{fmt.Errorf("%s is not a regular file; name one", path)}
	}
	removeLeftovers(filepath.Dir(path))
	file, err := scratch.File(func() (*os.File, error) { return os.CreateTemp(filepath.Dir(path), tempPrefix) })
	if err != nil {
		return UnwritableError{err}
	}
	release := markInUse(file)
	defer release()
	defer scratch.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
