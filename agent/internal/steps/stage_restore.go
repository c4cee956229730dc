package steps

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/internal/host"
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
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	arriving := filepath.Join(dir, "new")
	err := requireRoom(dir, size)
	if err == nil {
		err = receiveSnapshot(arriving, snapshot, sum)
	}
	if err == nil {
		err = e.job.tryRestore(ctx, arriving, size)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return os.Rename(arriving, filepath.Join(dir, sum))
}

func requireRoom(dir string, size int64) error {
	free, err := disk.Free(dir)
	if err == nil && free-restoreMargin < size {
		err = fmt.Errorf("%s has %d MiB free, and the restore needs %d MiB there; free some space", dir, free>>20, (size+restoreMargin)>>20)
	}
	return err
}

func receiveSnapshot(path string, snapshot io.Reader, sum string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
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
	if _, planned := j.plan.Step(plan.WriteControlPlane); !planned || !j.Host.Journal.Read().EtcdHadData || !host.Exists(dir) {
		return nil
	}
	trial := filepath.Join(dir, ".restore-trial")
	if err := os.RemoveAll(trial); err != nil {
		return err
	}
	if err := requireRoom(dir, size); err != nil {
		return err
	}
	err := os.Mkdir(trial, 0o700)
	if err == nil {
		_, err = j.restoreSnapshot(ctx, trialContainer, snapshot, trial, plan.InitialCluster([]plan.Host{j.plan.Host}), 1)
	}
	if err = errors.Join(err, os.RemoveAll(trial)); err != nil {
		return fmt.Errorf("a trial of the restore failed: %w", err)
	}
	return nil
}
