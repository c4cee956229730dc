package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/opencontainers/go-digest"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Root is the directory that stands for the machine's "/", and is empty on a real one.
// Its methods take and give the machine's own absolute paths.
type Root string

// Path gives the name by which this process opens path.
func (r Root) Path(path string) string { return string(r) + path }

func (r Root) trim(opened string) string { return strings.TrimPrefix(opened, string(r)) }

// ReadFile is os.ReadFile.
func (r Root) ReadFile(path string) ([]byte, error) { return os.ReadFile(r.Path(path)) }

// Stat is os.Stat.
func (r Root) Stat(path string) (fs.FileInfo, error) { return os.Stat(r.Path(path)) }

// Glob is filepath.Glob, for a pattern that is known to be valid.
func (r Root) Glob(pattern string) []string {
	paths, _ := filepath.Glob(r.Path(pattern))
	return lists.Map(paths, r.trim)
}

// List gives the paths of what a directory holds, if it can be read.
func (r Root) List(dir string) []string {
	entries, _ := os.ReadDir(r.Path(dir))
	return lists.Map(entries, func(entry fs.DirEntry) string { return filepath.Join(dir, entry.Name()) })
}

// LinkTarget is empty if path is no symbolic link.
func (r Root) LinkTarget(path string) string {
	target, _ := os.Readlink(r.Path(path))
	return r.trim(target)
}

// Exists reports whether anything, even a broken link, is at path.
func (r Root) Exists(path string) bool {
	_, err := os.Lstat(r.Path(path))
	return err == nil
}

// Vacant reports whether path is missing, or a tree of directories with no file.
func (r Root) Vacant(path string) bool {
	entries, err := os.ReadDir(r.Path(path))
	if err != nil {
		return !r.Exists(path)
	}
	return lists.All(entries, func(e fs.DirEntry) bool {
		return e.Name() == "lost+found" || (e.IsDir() && r.Vacant(filepath.Join(path, e.Name())))
	})
}

// Digest hashes a file.
func (r Root) Digest(path string) (image.Digest, error) {
	file, err := os.Open(r.Path(path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum, err := digest.SHA256.FromReader(file)
	return image.Digest(sum), err
}

// Files changes files as package os does. It neither asks for a permit nor writes the journal, which the methods of Host do.
type Files interface {
	OpenFile(path string, flag int, mode fs.FileMode) (*os.File, error)
	MkdirAll(path string, mode fs.FileMode) error
	Chmod(path string, mode fs.FileMode) error
	// Owner and Chown do not follow a link.
	Owner(path string) (journal.Owner, error)
	Chown(path string, owner journal.Owner) error
	// Symlink atomically replaces whatever is at path.
	Symlink(target, path string) error
	Link(from, to string) error
	Rename(from, to string) error
	Remove(path string) error
	RemoveAll(path string) error
}

// FilesBelow changes the files below a root.
func FilesBelow(root Root) Files { return files{root} }

type files struct{ Root }

func (f files) OpenFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(f.Path(path), flag, mode)
}

func (f files) MkdirAll(path string, mode fs.FileMode) error { return os.MkdirAll(f.Path(path), mode) }

func (f files) Chmod(path string, mode fs.FileMode) error { return os.Chmod(f.Path(path), mode) }

func (f files) Owner(path string) (journal.Owner, error) {
	var stat syscall.Stat_t
	err := syscall.Lstat(f.Path(path), &stat)
	return journal.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}, err
}

func (f files) Chown(path string, owner journal.Owner) error {
	return os.Lchown(f.Path(path), owner.UID, owner.GID)
}

func (f files) Symlink(target, path string) error {
	return renameio.Symlink(f.Path(target), f.Path(path))
}

func (f files) Link(from, to string) error { return os.Link(f.Path(from), f.Path(to)) }

func (f files) Rename(from, to string) error { return os.Rename(f.Path(from), f.Path(to)) }

func (f files) Remove(path string) error { return os.Remove(f.Path(path)) }

func (f files) RemoveAll(path string) error { return os.RemoveAll(f.Path(path)) }
