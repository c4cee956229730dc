package offsite

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/plan/lists"
)

// partSize is as much of an archive as is in memory at a time.
const partSize = 16 << 20

// Upload stores an encrypted archive, and reads all of it back. One that does not come back the same is removed.
func (b *Bucket) Upload(ctx context.Context, clusterID string, taken time.Time, data *io.SectionReader) (Archive, error) {
	start := make([]byte, 64)
	if n, _ := data.ReadAt(start, 0); !backup.Encrypted(start[:n]) {
		return Archive{}, errors.New("the archive is not encrypted, so it stays here; set backup.recipients")
	}
	sent, stored := sha256.New(), sha256.New()
	if _, err := io.Copy(sent, io.NewSectionReader(data, 0, data.Size())); err != nil {
		return Archive{}, err
	}
	key := b.prefix + clusterID + "/" + taken.UTC().Format(backup.NameInBucket)
	// A bucket with object lock takes no upload without a checksum.
	options := minio.PutObjectOptions{PartSize: partSize, SendContentMd5: true}
	if _, err := b.client.PutObject(ctx, b.name, key, io.NewSectionReader(data, 0, data.Size()), data.Size(), options); err != nil {
		return Archive{}, b.failed("upload", key, err)
	}
	err := b.Download(ctx, b.url(key), stored)
	if err == nil && !bytes.Equal(sent.Sum(nil), stored.Sum(nil)) {
		err = fmt.Errorf("%s came back with other bytes than were sent", b.url(key))
	}
	if err != nil {
		return Archive{}, errors.Join(err, b.remove(ctx, key))
	}
	return Archive{b.url(key), clusterID, taken.UTC().Truncate(time.Second), data.Size(), key}, nil
}

// Prune leaves keep archives of the cluster that has just uploaded newest. lastGood is when
// the verified one before that was taken, and zero if that is not known.
func (b *Bucket) Prune(ctx context.Context, newest Archive, lastGood time.Time, keep int) error {
	all, err := b.List(ctx)
	if err != nil {
		return err
	}
	for _, old := range surplus(all, newest, lastGood, keep) {
		if err := b.remove(ctx, old.key); err != nil {
			return err
		}
	}
	// The parts that a killed leader left cost only space, and not every server or login can list them.
	own := b.prefix + newest.ClusterID + "/"
	for upload := range b.client.ListIncompleteUploads(ctx, b.name, own, true) {
		if upload.Err == nil && strings.HasPrefix(upload.Key, own) {
			_ = minio.Core{Client: b.client}.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID)
		}
	}
	return nil
}

// surplus picks from archives that come oldest first. Those after lastGood go before
// any other: they were never verified, or are dated by a clock that was ahead.
func surplus(all []Archive, newest Archive, lastGood time.Time, keep int) []Archive {
	if lastGood.IsZero() || lastGood.After(newest.Taken) {
		lastGood = newest.Taken
	}
	others := lists.Filter(all, func(a Archive) bool { return a.ClusterID == newest.ClusterID && a.key != newest.key })
	doubtful := lists.Filter(others, func(a Archive) bool { return a.Taken.After(lastGood) })
	others = slices.Concat(doubtful, lists.Without(others, doubtful...))
	return others[:max(0, len(others)-max(0, keep-1))]
}

func (b *Bucket) remove(ctx context.Context, key string) error {
	return b.failed("remove", key, b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}))
}
