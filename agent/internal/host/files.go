// Package host measures and changes the machine that the agent runs on. Every
// change observes first, and records in the journal what it makes.
package host

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
)

// ErrNotOurs marks a path that someone else made, and that is therefore left alone.
var ErrNotOurs = errors.New("it was not made by sealer, and is never overwritten")

// Host changes one machine. It is for one goroutine at a time.
type Host struct {
	Journal *journal.Journal
	// Permit is asked before each change, named by a phrase such as "write /etc/x". Its error stops the change.
	Permit  func(act string) error
	digests map[string]knownDigest
}

type knownDigest struct {
	changed syscall.Timespec
	digest  image.Digest
}

// New returns a Host that records in j.
func New(j *journal.Journal) *Host {
	return &Host{Journal: j, Permit: func(string) error { return nil }, digests: map[string]knownDigest{}}
}

// Exists reports whether anything, even a broken link, is at path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Vacant reports whether path is missing, or a tree of directories with no file.
func Vacant(path string) bool {
	entries, err := os.ReadDir(path)
	if err != nil {
		return !Exists(path)
	}
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() != "lost+found" && (!e.IsDir() || !Vacant(filepath.Join(path, e.Name())))
	})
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
	if Exists(path) {
		if how = journal.Contents; !Vacant(path) {
			return fmt.Errorf("%s is in the way: %w", path, ErrNotOurs)
		}
	}
	if err := h.Share(filepath.Dir(path)); err != nil {
		return err
	}
	return h.Journal.Write(func(e *journal.Entries) {
		if e.Owned[path] = how; how == journal.Contents {
			e.Places[path] = PlaceOf(path)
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
		for ; !Exists(dir); dir = filepath.Dir(dir) {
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
	cause := ", as it is missing"
	if Exists(f.Path) {
		cause = ", as it differs from the plan"
	}
	if err := h.Permit("write " + f.Path + cause); err != nil {
		return err
	}
	if err := h.NeedsRestart(f.ReadBy); err != nil {
		return err
	}
	if err := replace(f, produce); err != nil {
		return fmt.Errorf("write %s: %w", f.Path, err)
	}
	var stat syscall.Stat_t
	if syscall.Stat(f.Path, &stat) == nil {
		h.digests[f.Path] = knownDigest{changed: stat.Ctim, digest: want}
	}
	return nil
}

// StagingPath is where a file is written before it is moved to path. The name is
// fixed, so one left by a kill is reused or removed, and hidden, so the kubelet skips it.
func StagingPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".sealer-new")
}

func replace(f File, produce func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	staging := StagingPath(f.Path)
	out, err := os.OpenFile(staging, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(produce(out), out.Chmod(f.Mode), out.Sync(), out.Close()); err != nil {
		return errors.Join(err, os.Remove(staging))
	}
	return os.Rename(staging, f.Path)
}

// Matches reports whether a file has its mode and this digest. It reads a large
// file only when its inode has changed since it was last read or written.
func (h *Host) Matches(f File, want image.Digest) bool {
	var stat syscall.Stat_t
	if syscall.Stat(f.Path, &stat) != nil || fs.FileMode(stat.Mode).Perm() != f.Mode {
		return false
	}
	const small = 1 << 20 // cheap to read, and may change twice within one clock tick
	known, ok := h.digests[f.Path]
	if !ok || known.changed != stat.Ctim || stat.Size < small {
		digest, err := FileDigest(f.Path)
		if err != nil {
			return false
		}
		known = knownDigest{changed: stat.Ctim, digest: digest}
		h.digests[f.Path] = known
	}
	return known.digest == want
}

// FileDigest hashes a file.
func FileDigest(path string) (image.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return image.Digest(fmt.Sprintf("sha256:%x", hash.Sum(nil))), err
}

// Link makes path a symbolic link to target, atomically, unless it is one.
func (h *Host) Link(path, target string) error {
	if current, _ := os.Readlink(path); current == target {
		return nil
	}
	if err := h.Claim(path); err != nil {
		return err
	}
	if err := h.Permit("link " + path + ", as it is missing or leads elsewhere"); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.Symlink(target, path)
}

// Remove removes a file, unless it is missing.
func (h *Host) Remove(path string) error {
	if !Exists(path) {
		return nil
	}
	if err := h.Permit("remove " + path); err != nil {
		return err
	}
	return os.Remove(path)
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
			content, err := os.ReadFile(f.Path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := errors.Join(err, os.Chmod(f.Path, f.Mode)); err != nil {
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
