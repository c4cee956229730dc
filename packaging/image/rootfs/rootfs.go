// Package rootfs moves an image's own files between a tar and a directory. No name or link leads outside that directory.
package rootfs

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// MaxSize bounds the files of one tar, in bytes.
const MaxSize = 20 << 30

// Dir is a directory of an image's files.
type Dir struct {
	*os.Root
	// Guard, if set, sees the content of each file before it is written, and stops it with an error.
	Guard io.Writer
}

// Open makes the directory if it is missing.
func Open(dir string) (Dir, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Dir{}, err
	}
	root, err := os.OpenRoot(dir)
	return Dir{Root: root}, err
}

// Write replaces a file. Of its mode, only whether it is executable is kept.
func (d Dir) Write(name string, mode fs.FileMode, content io.Reader) error {
	if err := d.makeRoom(name); err != nil {
		return err
	}
	file, err := d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if d.Guard != nil {
		content = io.TeeReader(content, d.Guard)
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(plainMode(mode)), file.Close())
}

// WriteText is Write with the mode that the file has, if it is there.
func (d Dir) WriteText(name, text string) error {
	var mode fs.FileMode
	if info, err := d.Stat(name); err == nil {
		mode = info.Mode()
	}
	return d.Write(name, mode, strings.NewReader(text))
}

func plainMode(mode fs.FileMode) fs.FileMode {
	if mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

func (d Dir) makeRoom(name string) error {
	if err := d.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.MkdirAll(path.Dir(name), 0o755)
}

// Unpack lays a tar over the directory, as a layer of a container image.
func (d Dir) Unpack(layer io.Reader) error { return d.UnpackBelow(layer, "") }

// UnpackBelow is Unpack for the entries of one of the tar's directories.
func (d Dir) UnpackBelow(layer io.Reader, dir string) error {
	return d.unpack(layer, dir, func(string) {})
}

// UnpackNaming is Unpack, and tells placed the name of each entry that is no directory.
func (d Dir) UnpackNaming(layer io.Reader, placed func(name string)) error {
	return d.unpack(layer, "", placed)
}

func (d Dir) unpack(layer io.Reader, dir string, placed func(name string)) error {
	prefix := strings.TrimSuffix(path.Join("/", dir), "/") + "/"
	inside := func(name string) (string, bool) { return strings.CutPrefix(path.Clean("/"+name), prefix) }
	var size int64
	for entries := tar.NewReader(layer); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, wanted := inside(header.Name)
		if !wanted || name == "" {
			continue
		}
		size += header.Size
		if size > MaxSize {
			return fmt.Errorf("its files pass the limit of %d GiB", MaxSize>>30)
		}
		if header.Typeflag == tar.TypeLink {
			header.Linkname, _ = inside(header.Linkname)
		}
		if err := d.place(name, header, entries); err != nil {
			return fmt.Errorf("unpack %.200q: %w", name, err)
		}
		if header.Typeflag != tar.TypeDir {
			placed(name)
		}
	}
}

func (d Dir) place(name string, header *tar.Header, content io.Reader) error {
	hidden, whiteout := strings.CutPrefix(path.Base(name), ".wh.")
	switch {
	// An opaque directory hides what the layers below had in it.
	case hidden == ".wh..opq" && path.Dir(name) != ".":
		return errors.Join(d.RemoveAll(path.Dir(name)), d.MkdirAll(path.Dir(name), 0o755))
	case whiteout:
		return d.RemoveAll(path.Join(path.Dir(name), hidden))
	case header.Typeflag == tar.TypeDir:
		return d.MkdirAll(name, 0o755)
	case header.Typeflag == tar.TypeReg:
		return d.Write(name, header.FileInfo().Mode(), content)
	case header.Typeflag == tar.TypeSymlink:
		return errors.Join(d.makeRoom(name), d.Symlink(header.Linkname, name))
	case header.Typeflag == tar.TypeLink:
		return errors.Join(d.makeRoom(name), d.Link(header.Linkname, name))
	// So overlayfs writes a whiteout.
	case header.Typeflag == tar.TypeChar:
		return d.RemoveAll(name)
	}
	return nil
}

// Pack writes files as a tar, below a prefix that may be empty. Their names, contents and executable bits alone decide its bytes.
func Pack(w io.Writer, files fs.FS, prefix string) error {
	archive := tar.NewWriter(w)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(prefix, name), Mode: int64(plainMode(info.Mode()))}
		switch {
		case entry.IsDir():
			header.Typeflag = tar.TypeDir
		case entry.Type() == fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = fs.ReadLink(files, name)
		case entry.Type().IsRegular():
			header.Typeflag, header.Size = tar.TypeReg, info.Size()
		default:
			err = fmt.Errorf("%s is neither a file, a directory nor a link", name)
		}
		if err == nil {
			err = archive.WriteHeader(header)
		}
		if err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(archive, file)
		return errors.Join(err, file.Close())
	})
	return errors.Join(err, archive.Close())
}
