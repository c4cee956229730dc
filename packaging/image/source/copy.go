package source

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/packaging/image"
)

// blobReader hands a blob's unverified bytes to consume, perhaps more than once.
type blobReader func(ctx context.Context, d image.Digest, consume func(io.Reader) error) error

// contextReader ends a long copy from a local file when its context does.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// copyImage brings a finished cluster image into the store. Its metadata is
// validated before any layer is read.
func copyImage(ctx context.Context, store *image.Store, read blobReader, root image.Digest, progress *reporter) (*image.Image, error) {
	if err := copyMetadata(ctx, store, read, root); err != nil {
		return nil, err
	}
	img, err := store.Image(root)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	blobs := img.Blobs()
	for i, want := range blobs {
		goUnlessDone(ctx, group, func() error {
			progress.printf("layer %d of %d (%.1f MiB)", i+1, len(blobs), float64(want.Size)/(1<<20))
			got, err := ensureBlob(ctx, store, read, want.Digest, want.Size)
			if err == nil && !got.Equal(want) {
				err = fmt.Errorf("the image lists the wrong chunks for layer %s; build it again: %w", want.Digest, image.ErrCorrupt)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return img, nil
}

func copyMetadata(ctx context.Context, store *image.Store, read blobReader, root image.Digest) error {
	for {
		missing, err := store.MissingMetadata(root)
		if err != nil || len(missing) == 0 {
			return err
		}
		for _, d := range missing {
			data, err := readVerified(ctx, read, d)
			if err != nil {
				return err
			}
			if err := store.PutMetadata(d, data); err != nil {
				return err
			}
		}
	}
}

// ensureBlob reads a blob only if the store lacks an intact copy.
func ensureBlob(ctx context.Context, store *image.Store, read blobReader, d image.Digest, size int64) (image.Blob, error) {
	blob, err := store.VerifyBlob(d)
	if errors.Is(err, image.ErrNotFound) || errors.Is(err, image.ErrCorrupt) {
		err = read(ctx, d, func(r io.Reader) (err error) {
			blob, err = store.PutBlob(d, io.LimitReader(r, size+1))
			return err
		})
	}
	if err == nil && blob.Size != size {
		err = fmt.Errorf("blob %s has %d bytes but is listed with %d: %w", d, blob.Size, size, image.ErrCorrupt)
	}
	return blob, err
}

func withFormatRemedy(err error) error {
	if errors.Is(err, image.ErrNotClusterImage) {
		return fmt.Errorf(
			"%w; container images cannot be used: name the image kubernetes:vX.Y.Z, or make one with sealer-seed build --kubernetes vX.Y.Z",
			err,
		)
	}
	return err
}
