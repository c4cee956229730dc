package seeding

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/backup"
)

// Backup writes an archive from the first master that can make one, and gives its size.
// A file at path is replaced only by a whole archive.
func (s *Session) Backup(ctx context.Context, path string) (size int64, _ error) {
	if err := s.find(ctx); err != nil {
		return 0, err
	}
	return s.saveBackup(ctx, path)
}

func (s *Session) saveBackup(ctx context.Context, path string) (size int64, _ error) {
	err := userfiles.Replace(path, 0o600, func(file *os.File) error {
		var refusals error
		for _, t := range s.masters() {
			var err error
			if size, err = s.download(ctx, t, file); err == nil {
				return file.Truncate(size)
			} else if isRefusal(err) {
				return err
			}
			refusals = errors.Join(refusals, err)
		}
		_, _, cause := s.probeCluster(ctx)
		return cmp.Or(cause, refusals, errNoMaster)
	})
	if errors.As(err, new(userfiles.UnwritableError)) {
		err = InputError{err}
	}
	return size, err
}

func (s *Session) download(ctx context.Context, t *target, file *os.File) (size int64, _ error) {
	if _, err := s.describeMember(ctx, t); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := api.NewHostClient(t.agent()).Backup(ctx, &api.BackupRequest{Recipients: s.File.Backup.Recipients})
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
