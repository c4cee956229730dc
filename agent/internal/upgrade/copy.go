package upgrade

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/record"
)

// copyState keeps the first copy that it completes.
func (h Host) copyState() error {
	if host.Local.Exists(h.copyDir()) {
		return nil
	}
	partial := h.copyDir() + ".partial"
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return err
	}
	if err := h.mirrorState(h.Dir, partial); err != nil {
		// A full disk is the likely cause, and the rollback needs room.
		return errors.Join(fmt.Errorf("copy the agent's state: %w", err), os.RemoveAll(partial))
	}
	return rename(partial, h.copyDir())
}

// restoreState has nothing to do without a copy, before which no migration begins.
func (h Host) restoreState() error {
	if !host.Local.Exists(h.copyDir()) {
		return nil
	}
	if err := h.mirrorState(h.copyDir(), h.Dir); err != nil {
		return fmt.Errorf("put the agent's state back from %s: %w", h.copyDir(), err)
	}
	return nil
}

func (h Host) mirrorState(from, to string) error {
	for _, name := range h.State {
		if err := mirror(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return record.SyncDir(to)
}

// mirror makes one path what another is: a file, a directory or nothing. A file is
// never missing meanwhile, since the node services would stop without theirs.
func mirror(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(to)
	} else if err != nil {
		return err
	}
	if !info.IsDir() {
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		return copyFile(from, to, host.StagingPath(to), info.Mode().Perm())
	}
	entries, err := os.ReadDir(from)
	if err == nil {
		err = errors.Join(os.RemoveAll(to), os.MkdirAll(to, info.Mode().Perm()))
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = mirror(filepath.Join(from, entries[i].Name()), filepath.Join(to, entries[i].Name()))
	}
	if err != nil {
		return err
	}
	return record.SyncDir(to)
}

// copyFile returns once the copy would survive a power cut. The staging name is fixed, so one left by a kill is reused.
func copyFile(from, to, staging string, mode fs.FileMode) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(staging, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Chmod(mode), out.Sync(), out.Close()); err != nil {
		return errors.Join(err, os.Remove(staging))
	}
	return rename(staging, to)
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return record.SyncDir(filepath.Dir(to))
}
