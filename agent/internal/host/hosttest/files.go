package hosttest

import (
	"io/fs"
	"os"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

// files counts as changes only the calls that alter something.
type files struct{ m *Machine }

func (f files) real() host.Files { return host.FilesBelow(f.m.Root) }

func (f files) OpenFile(path string, flag int, mode fs.FileMode) (file *os.File, _ error) {
	err := f.m.change("open "+path, func() (err error) {
		file, err = f.real().OpenFile(path, flag, mode)
		return err
	})
	return file, err
}

func (f files) MkdirAll(path string, mode fs.FileMode) error {
	info, err := f.m.Stat(path)
	if err == nil && info.IsDir() {
		return nil
	}
	return f.m.change("mkdir "+path, func() error { return f.real().MkdirAll(path, mode) })
}

func (f files) Chmod(path string, mode fs.FileMode) error {
	info, err := f.m.Stat(path)
	if err == nil && info.Mode().Perm() == mode {
		return nil
	}
	return f.m.change("chmod "+path, func() error { return f.real().Chmod(path, mode) })
}

func (f files) Symlink(target, path string) error {
	return f.m.change("link "+path, func() error { return f.real().Symlink(target, path) })
}

func (f files) Link(from, to string) error {
	return f.m.change("link "+to, func() error { return f.real().Link(from, to) })
}

func (f files) Rename(from, to string) error {
	if !f.m.Exists(from) {
		return f.real().Rename(from, to)
	}
	return f.m.change("rename to "+to, func() error {
		f.m.disown(from)
		f.m.disown(to)
		return f.real().Rename(from, to)
	})
}

func (f files) Remove(path string) error {
	if !f.m.Exists(path) {
		return f.real().Remove(path)
	}
	return f.m.change("remove "+path, func() error { return f.real().Remove(path) })
}

func (f files) RemoveAll(path string) error {
	if !f.m.Exists(path) {
		return nil
	}
	return f.m.change("remove "+path, func() error { return f.real().RemoveAll(path) })
}
