package seeding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/transport/api"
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
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, InputError{fmt.Errorf("%s is not a regular file; name one for the archive", path)}
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".sealer-backup-")
	if err != nil {
		return 0, InputError{err}
	}
	defer os.Remove(file.Name())
	defer file.Close()
	var refusals error
	for _, t := range s.masters() {
		if size, err = s.download(ctx, t, file); err != nil {
			refusals = errors.Join(refusals, err)
			continue
		}
		if err := errors.Join(file.Truncate(size), file.Sync(), file.Close()); err != nil {
			return 0, err
		}
		return size, os.Rename(file.Name(), path)
	}
	_, _, cause := s.probeCluster(ctx)
	return 0, cmp.Or(cause, refusals)
}

func (s *Session) download(ctx context.Context, t *target, file io.WriterAt) (size int64, _ error) {
	if _, err := s.describeMember(ctx, t); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := api.NewHostClient(t.agent()).Backup(ctx, &api.BackupRequest{Recipients: s.File.Backup.Recipients})
	for err == nil {
		var piece *api.BackupResponse
		if piece, err = stream.Recv(); errors.Is(err, io.EOF) {
			return size, nil
		} else if err == nil {
			_, err = file.WriteAt(piece.GetData(), size)
			size += int64(len(piece.GetData()))
		}
	}
	return 0, t.failed("take a backup", err)
}
