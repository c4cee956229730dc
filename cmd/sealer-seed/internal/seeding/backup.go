package seeding

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/transport/api"
)

// Backup writes an archive from the first master that can make one, and gives its size. If none has
// etcd's quorum, it takes what the newest survivor has. A file at path is replaced only by a whole archive.
func (s *Session) Backup(ctx context.Context, path string) (size int64, _ error) {
	if err := s.find(ctx); err != nil {
		return 0, err
	}
	return s.saveBackup(ctx, path)
}

func (s *Session) saveBackup(ctx context.Context, path string) (size int64, _ error) {
	err := userfiles.Replace(path, 0o600, func(file *os.File) error {
		var err error
		if size, err = s.downloadBest(ctx, file); err == nil {
			return file.Truncate(size)
		} else if isRefusal(err) {
			return err
		}
		_, _, cause := s.probeCluster(ctx)
		return cmp.Or(cause, err)
	})
	if errors.As(err, new(userfiles.UnwritableError)) {
		err = InputError{err}
	}
	return size, err
}

// newestFirst orders masters by their etcd's revision. One that does not tell it goes last.
func newestFirst(ctx context.Context, masters []*target) []*target {
	if len(masters) > 1 {
		exams, _ := inspectForRecovery(ctx, masters)
		slices.SortStableFunc(masters, func(a, b *target) int { return cmp.Compare(exams[b].EtcdRevision, exams[a].EtcdRevision) })
	}
	return masters
}

func (s *Session) downloadBest(ctx context.Context, file *os.File) (int64, error) {
	var failures error
	var survivors []*target
	for _, t := range s.masters() {
		if _, err := s.describeMember(ctx, t); err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		size, err := s.download(ctx, t, file, false)
		if err == nil || isRefusal(err) {
			return size, err
		}
		survivors = append(survivors, t)
	}
	for _, t := range newestFirst(ctx, survivors) {
		size, err := s.download(ctx, t, file, true)
		if err == nil || isRefusal(err) {
			return size, err
		}
		failures = errors.Join(failures, err)
	}
	return 0, cmp.Or(failures, errNoMaster)
}

func (s *Session) warnOfGaps(gaps []string) {
	for _, gap := range gaps {
		s.notef("warning: the archive may lack %s", gap)
	}
}

func (s *Session) download(ctx context.Context, t *target, file *os.File, withoutQuorum bool) (size int64, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := api.NewHostClient(t.agent()).
		Backup(ctx, &api.BackupRequest{Recipients: s.File.Backup.Recipients, WithoutQuorum: withoutQuorum})
	// Only the archive tells whether it is encrypted, since the master adds the cluster's own recipients.
	var plain bool
	for err == nil {
		var piece *api.BackupResponse
		if piece, err = stream.Recv(); errors.Is(err, io.EOF) {
			if plain {
				s.notef("warning: the archive holds every key and Secret in the clear; backup.recipients encrypts it")
			}
			return size, nil
		}
		s.warnOfGaps(piece.GetGaps())
		if err == nil && size == 0 && !backup.Encrypted(piece.GetData()) {
			if plain, err = true, backup.RequirePrivate(file); err != nil {
				return 0, InputError{err}
			}
		}
		if err == nil {
			_, err = file.WriteAt(piece.GetData(), size)
			size += int64(len(piece.GetData()))
		}
	}
	return 0, t.failed("take a backup", err)
}
