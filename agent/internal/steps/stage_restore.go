package steps

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/internal/disk"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// trialContainer is not oneOffContainer, which the running agent may need meanwhile.
	trialContainer = "sealer-etcd-trial"
	// restoreMargin is for the write-ahead logs of the old member and the new, which etcd allocates 64 MiB at a time.
	restoreMargin = 256 << 20
)

// StageRestore keeps a snapshot in dir, under its SHA-256, but only if this master could restore it. etcd runs on meanwhile.
func (e LocalEtcd) StageRestore(ctx context.Context, dir string, snapshot io.Reader, sum string, size int64) error {
	j := e.job
	if err := errors.Join(j.Host.Files.RemoveAll(dir), j.Host.Files.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	arriving := filepath.Join(dir, "new")
	err := j.requireRoom(dir, size)
	if err == nil {
		err = j.receiveSnapshot(arriving, snapshot, sum)
	}
	if err == nil {
		err = j.tryRestore(ctx, arriving, size)
	}
	if err != nil {
		return errors.Join(err, j.Host.Files.RemoveAll(dir))
	}
	return j.Host.Files.Rename(arriving, filepath.Join(dir, sum))
}

func (j job) requireRoom(dir string, size int64) error {
	free, err := disk.Free(j.Host.Path(dir))
	if err == nil && free-restoreMargin < size {
		err = fmt.Errorf("%s has %d MiB free, and the restore needs %d MiB there; free some space", dir, free>>20, (size+restoreMargin)>>20)
	}
	return err
}

func (j job) receiveSnapshot(path string, snapshot io.Reader, sum string) error {
	file, err := j.Host.Files.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), snapshot)
	if err == nil && fmt.Sprintf("%x", hash.Sum(nil)) != sum {
		err = errors.New("the snapshot has not arrived whole")
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// tryRestore makes a member's data beside the old, as the restore will, and removes it. A master that runs no member has nothing to lose.
func (j job) tryRestore(ctx context.Context, snapshot string, size int64) error {
	dir := j.plan.DataRoot.Etcd()
	if _, planned := j.plan.Step(plan.WriteControlPlane); !planned || !j.Host.Journal.Read().EtcdHadData || !j.Host.Exists(dir) {
		return nil
	}
	trial := filepath.Join(dir, ".restore-trial")
	if err := j.Host.Files.RemoveAll(trial); err != nil {
		return err
	}
	if err := j.requireRoom(dir, size); err != nil {
		return err
	}
	err := j.Host.Files.MkdirAll(trial, 0o700)
	if err == nil {
		_, err = j.restoreSnapshot(ctx, trialContainer, snapshot, trial, plan.InitialCluster([]plan.Host{j.plan.Host}), 1)
	}
	if err = errors.Join(err, j.Host.Files.RemoveAll(trial)); err != nil {
		return fmt.Errorf("a trial of the restore failed: %w", err)
	}
	return nil
}
