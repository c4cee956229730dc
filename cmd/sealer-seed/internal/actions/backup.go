package actions

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/transport/api"
)

// Backup writes an archive from the first master that can make one, and gives its size. If none has
// etcd's quorum, it takes what the newest survivor has. A file at path is replaced only by a whole archive.
func Backup(ctx context.Context, f *fleet.Fleet, path string) (size int64, _ error) {
	hosts, err := f.Find(ctx)
	if err != nil {
		return 0, err
	}
	return saveBackup(ctx, f, hosts, path)
}

func saveBackup(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, path string) (size int64, _ error) {
	err := userfiles.Replace(path, 0o600, func(file *os.File) error {
		var err error
		if size, err = downloadBest(ctx, f, hosts.Masters(), file); err == nil {
			return file.Truncate(size)
		} else if badinput.Is(err) {
			return err
		}
		_, cause := hosts.ProbeCluster(ctx)
		return cmp.Or(cause, err)
	})
	return size, err
}

// newestFirst orders masters by their etcd's revision. One that does not tell it goes last.
func newestFirst(ctx context.Context, masters fleet.Hosts) fleet.Hosts {
	if len(masters) > 1 {
		exams, _ := inspectForRecovery(ctx, masters)
		slices.SortStableFunc(masters, func(a, b *fleet.Host) int { return cmp.Compare(exams[b].EtcdRevision, exams[a].EtcdRevision) })
	}
	return masters
}

func downloadBest(ctx context.Context, f *fleet.Fleet, masters fleet.Hosts, file *os.File) (int64, error) {
	var failures error
	var survivors fleet.Hosts
	for _, h := range masters {
		if _, err := h.DescribeMember(ctx); err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		size, err := download(ctx, f, h, file, false)
		if err == nil || badinput.Is(err) {
			return size, err
		}
		survivors = append(survivors, h)
	}
	for _, h := range newestFirst(ctx, survivors) {
		size, err := download(ctx, f, h, file, true)
		if err == nil || badinput.Is(err) {
			return size, err
		}
		failures = errors.Join(failures, err)
	}
	return 0, cmp.Or(failures, fleet.ErrNoMaster)
}

func warnOfGaps(f *fleet.Fleet, gaps []string) {
	for _, gap := range gaps {
		f.Notef("warning: the archive may lack %s", gap)
	}
}

func download(ctx context.Context, f *fleet.Fleet, h *fleet.Host, file *os.File, withoutQuorum bool) (size int64, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := h.Agent.Backup(ctx, &api.BackupRequest{Recipients: f.File.Backup.Recipients, WithoutQuorum: withoutQuorum, By: operator()})
	// Only the archive tells whether it is encrypted, since the master adds the cluster's own recipients.
	var plain bool
	for err == nil {
		var piece *api.BackupResponse
		if piece, err = stream.Recv(); errors.Is(err, io.EOF) {
			if plain {
				f.Notef("warning: the archive holds every key and Secret in the clear; backup.recipients encrypts it")
			}
			return size, nil
		}
		warnOfGaps(f, piece.GetGaps())
		if err == nil && size == 0 && !backup.Encrypted(piece.GetData()) {
			plain = true
			if err := backup.RequirePrivate(file); err != nil {
				return 0, badinput.Wrap(err)
			}
		}
		if err == nil {
			_, err = file.WriteAt(piece.GetData(), size)
			size += int64(len(piece.GetData()))
		}
	}
	return 0, h.Failed("take a backup", err)
}
