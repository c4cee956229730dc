package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// A file that the Clusterfile lists may take the place of one that is not ours. That one is kept nearby, as a hard link,
// so it keeps its owner and labels and the path is never empty. It comes back when the listed file goes.

// WriteListed gives a listed file its content. beforeChange is called once a change is permitted.
func (h *Host) WriteListed(f plan.File, beforeChange func() error) error {
	replaced := h.Journal.Read().Listed[f.Path].Replaced
	if replaced && h.Matches(File{Path: f.Path, Mode: f.Mode}, image.DigestOf(f.Content)) {
		return nil
	}
	if err := h.mayList(f.Path); err != nil {
		return err
	}
	if err := h.permitWrite(f.Path); err != nil {
		return err
	}
	if replaced {
		return h.rewrite(f, beforeChange)
	}
	if err := h.keepOriginal(f.Path); err != nil {
		return err
	}
	if err := h.rewrite(f, beforeChange); err != nil {
		// The path has not become ours, and the operator may yet put a file there.
		return errors.Join(err, h.RemoveListed(f.Path))
	}
	return nil
}

func (h *Host) rewrite(f plan.File, beforeChange func() error) error {
	if err := beforeChange(); err != nil {
		return err
	}
	err := h.replace(File{Path: f.Path, Mode: f.Mode}, func(w io.Writer) error {
		_, err := w.Write(f.Content)
		return err
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", f.Path, err)
	}
	return nil
}

func (h *Host) mayList(path string) error {
	entries := h.Journal.Read()
	_, known := entries.Listed[path]
	info, err := h.Stat(path)
	switch {
	case entries.Owned[path] == journal.Whole:
		return fmt.Errorf("%s is the installer's own", path)
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is a directory, a device or the like, and not a file", path)
	case !known && h.Exists(originalsDir(path)):
		return fmt.Errorf("%s is in the way: %w", originalsDir(path), ErrNotOurs)
	}
	return nil
}

func originalsDir(path string) string { return filepath.Dir(plan.OriginalOf(path)) }

func (h *Host) keepOriginal(path string) error {
	if err := h.Share(filepath.Dir(path)); err != nil {
		return err
	}
	if err := h.markReplaced(path, false); err != nil {
		return err
	}
	if h.Exists(path) && !h.Exists(plan.OriginalOf(path)) {
		err := h.Files.MkdirAll(originalsDir(path), 0o700)
		if err == nil {
			err = h.Files.Link(path, plan.OriginalOf(path))
		}
		if err != nil {
			return fmt.Errorf("keep the file that is there: %w", err)
		}
	}
	return h.markReplaced(path, true)
}

func (h *Host) markReplaced(path string, replaced bool) error {
	return h.Journal.Write(func(e *journal.Entries) {
		entry := e.Listed[path]
		entry.Replaced = replaced
		e.Listed[path] = entry
	})
}

// RemoveListed takes a listed file away, and puts back what was there before it. It asks for no permit.
func (h *Host) RemoveListed(path string) (err error) {
	switch {
	case h.Exists(plan.OriginalOf(path)):
		err = h.restoreOriginal(path)
	case h.Journal.Read().Listed[path].Replaced && h.Exists(path) && !h.isDirectory(path):
		err = h.Files.Remove(path)
	}
	// The original may still be in there, as a rename leaves both names if they are of one file.
	if err == nil && h.Exists(originalsDir(path)) {
		err = h.Files.RemoveAll(originalsDir(path))
	}
	if err == nil && h.Exists(StagingPath(path)) {
		err = h.Files.Remove(StagingPath(path))
	}
	if err != nil {
		return err
	}
	return h.Journal.Write(func(e *journal.Entries) { delete(e.Listed, path) })
}

func (h *Host) restoreOriginal(path string) error {
	// Otherwise the run after a kill would take the original for ours.
	if err := h.markReplaced(path, false); err != nil {
		return err
	}
	return h.Files.Rename(plan.OriginalOf(path), path)
}

func (h *Host) isDirectory(path string) bool {
	info, err := os.Lstat(h.Path(path))
	return err == nil && info.IsDir()
}
