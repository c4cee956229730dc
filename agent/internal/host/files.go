package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
)

// ErrNotOurs marks a path that someone else made, and that is therefore left alone.
var ErrNotOurs = errors.New("it was not made by sealer, and is never overwritten")

type knownDigest struct {
	changed syscall.Timespec
	digest  image.Digest
}

// Owns reports whether path is ours, or inside a directory that is.
func (h *Host) Owns(path string) bool {
	for owned, how := range h.Journal.Read().Owned {
		if how != journal.IfEmpty && (path == owned || strings.HasPrefix(path, owned+"/")) {
			return true
		}
	}
	return false
}

// Claim records path as ours before it is made, by us or by a program that we start.
func (h *Host) Claim(path string) error {
	if h.Owns(path) {
		return nil
	}
	how := journal.Whole
	if h.Exists(path) {
		if !h.Vacant(path) {
			return fmt.Errorf("%s is in the way: %w", path, ErrNotOurs)
		}
		how = journal.Contents
	}
	if err := h.Share(filepath.Dir(path)); err != nil {
		return err
	}
	return h.Journal.Write(func(e *journal.Entries) {
		e.Owned[path] = how
		if how == journal.Contents {
			e.Places[path] = PlaceOf(h.Path(path))
		}
	})
}

// ClaimIfVacant is Claim for a path that can be shared with whoever had it first.
func (h *Host) ClaimIfVacant(path string) error {
	if err := h.Claim(path); !errors.Is(err, ErrNotOurs) {
		return err
	}
	return nil
}

// Share records the missing directories on the way to dir, to be removed only while empty.
func (h *Host) Share(dir string) error {
	return h.Journal.Write(func(e *journal.Entries) {
		for ; !h.Exists(dir); dir = filepath.Dir(dir) {
			if e.Owned[dir] == "" {
				e.Owned[dir] = journal.IfEmpty
			}
		}
	})
}

// File is a file as it should be.
type File struct {
	Path string
	Mode fs.FileMode
	// ReadBy names the unit, if any, that must restart when the file changes.
	ReadBy string
}

// Write gives a file this content, atomically, unless it has it.
func (h *Host) Write(f File, content string) error {
	return h.Place(f, image.DigestOf([]byte(content)), func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

// Place is Write for content that is produced only when the file's digest differs.
// produce must fail unless what it wrote has the digest.
func (h *Host) Place(f File, want image.Digest, produce func(io.Writer) error) error {
	if h.Matches(f, want) {
		return nil
	}
	if err := h.Claim(f.Path); err != nil {
		return err
	}
	if err := h.permitWrite(f.Path); err != nil {
		return err
	}
	if err := h.NeedsRestart(f.ReadBy); err != nil {
		return err
	}
	if err := h.replace(f, produce); err != nil {
		return fmt.Errorf("write %s: %w", f.Path, err)
	}
	var stat syscall.Stat_t
	if syscall.Stat(h.Path(f.Path), &stat) == nil {
		h.digests[f.Path] = knownDigest{changed: stat.Ctim, digest: want}
	}
	return nil
}

func (h *Host) permitWrite(path string) error {
	cause := "it is missing"
	if h.Exists(path) {
		cause = "it differs from the plan"
	}
	return h.Permit("write "+path, cause)
}

// StagingPath is where a file is written before it is moved to path. The name is
// fixed, so one left by a kill is reused or removed, and hidden, so the kubelet skips it.
func StagingPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".sealer-new")
}

func (h *Host) replace(f File, produce func(io.Writer) error) error {
	if err := h.Files.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	staging := StagingPath(f.Path)
	out, err := h.Files.OpenFile(staging, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(produce(out), out.Chmod(f.Mode), out.Sync(), out.Close()); err != nil {
		return errors.Join(err, h.Files.Remove(staging))
	}
	return h.Files.Rename(staging, f.Path)
}

// Matches reports whether a file has its mode and this digest. It reads a large
// file only when its inode has changed since it was last read or written.
func (h *Host) Matches(f File, want image.Digest) bool {
	var stat syscall.Stat_t
	if syscall.Stat(h.Path(f.Path), &stat) != nil || fs.FileMode(stat.Mode).Perm() != f.Mode {
		return false
	}
	const small = 1 << 20 // cheap to read, and may change twice within one clock tick
	known, ok := h.digests[f.Path]
	if !ok || known.changed != stat.Ctim || stat.Size < small {
		digest, err := h.Digest(f.Path)
		if err != nil {
			return false
		}
		known = knownDigest{changed: stat.Ctim, digest: digest}
		h.digests[f.Path] = known
	}
	return known.digest == want
}

// Link makes path a symbolic link to target, atomically, unless it is one.
func (h *Host) Link(path, target string) error {
	if h.LinkTarget(path) == target {
		return nil
	}
	if err := h.Claim(path); err != nil {
		return err
	}
	if err := h.Permit("link "+path, "it is missing or leads elsewhere"); err != nil {
		return err
	}
	if err := h.Files.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return h.Files.Symlink(target, path)
}

// Remove removes a file, unless it is missing.
func (h *Host) Remove(path string) error {
	if !h.Exists(path) {
		return nil
	}
	if err := h.Permit("remove " + path); err != nil {
		return err
	}
	return h.Files.Remove(path)
}

// Generated keeps the files that generate writes. It runs generate once for each
// input, and afterwards restores them from the journal. A file that generate does not write is skipped.
func (h *Host) Generated(name, input string, files []File, generate func() error) error {
	digest := string(image.DigestOf([]byte(input)))
	output := h.Journal.Read().Outputs[name]
	if output.Input != digest {
		if err := h.Permit("configure the " + name); err != nil {
			return err
		}
		if err := generate(); err != nil {
			return err
		}
		output = journal.Output{Input: digest, Files: map[string]string{}}
		for _, f := range files {
			content, err := h.ReadFile(f.Path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := errors.Join(err, h.Files.Chmod(f.Path, f.Mode)); err != nil {
				return err
			}
			output.Files[f.Path] = string(content)
		}
		return h.Journal.Write(func(e *journal.Entries) { e.Outputs[name] = output })
	}
	for _, f := range files {
		if content, ok := output.Files[f.Path]; ok {
			if err := h.Write(f, content); err != nil {
				return err
			}
		}
	}
	return nil
}
