package source

import (
	"context"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Push copies an image and its attachments to an OCI registry, with the Docker keychain's credentials, and skips
// the blobs that the registry has. The name appears there last, so never without the signatures. progress may be nil.
func Push(ctx context.Context, store *image.Store, img *image.Image, ref string, access Access, progress func(string)) error {
	location, err := name.ParseReference(ref)
	if err != nil {
		return fmt.Errorf("push %s: %w", ref, err)
	}
	access, location = access.toReference(location)
	lines := &reporter{callback: progress}
	lines.printf("pushing %s", location.Name())
	// Each attempt has a new Pusher, because one remembers its failures.
	err = access.retry(ctx, func() error { return push(ctx, store, img, access, location, lines) })
	if err == nil {
		err = pushAttachments(ctx, store, img, access, location.Context(), lines)
	}
	if err == nil {
		err = access.retry(ctx, func() error {
			index := storedManifest{store, img.Digest, types.OCIImageIndex}
			return remote.Put(location, index, append(access.clientOptions(), remote.WithContext(ctx))...)
		})
	}
	if err != nil {
		return fmt.Errorf(
			"push %s: %w",
			ref,
			withRegistryRemedy(err, location.Context().Registry, "ask whether the registry takes OCI artifacts there"),
		)
	}
	return nil
}

// push sends the image under its digest alone.
func push(ctx context.Context, store *image.Store, img *image.Image, access Access, location name.Reference, progress *reporter) error {
	pusher, err := remote.NewPusher(access.clientOptions()...)
	if err != nil {
		return err
	}
	manifests := img.Manifests()
	blobs := lists.Without(digestsOf(img), append(manifests, img.Digest)...)
	group, uploading := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, d := range blobs {
		goUnlessDone(uploading, group, func() error {
			blob, err := store.VerifyBlob(d)
			if err != nil {
				return withStoreRemedy(err)
			}
			layer, _ := partial.CompressedToLayer(storedLayer{store, blob}) // it only wraps
			if err = pusher.Upload(uploading, location.Context(), layer); err == nil {
				progress.printf("blob %d of %d (%.1f MiB)", i+1, len(blobs), float64(blob.Size)/(1<<20))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, d := range manifests {
		if err := pusher.Put(ctx, location.Context().Digest(string(d)), storedManifest{store, d, types.OCIManifestSchema1}); err != nil {
			return err
		}
	}
	return pusher.Put(ctx, location.Context().Digest(string(img.Digest)), storedManifest{store, img.Digest, types.OCIImageIndex})
}

// storedLayer and storedManifest show the store's blobs to the registry client.
type storedLayer struct {
	store *image.Store
	blob  image.Blob
}

func (l storedLayer) Digest() (v1.Hash, error)            { return v1.NewHash(string(l.blob.Digest)) }
func (l storedLayer) Compressed() (io.ReadCloser, error)  { return l.store.OpenBlob(l.blob.Digest) }
func (l storedLayer) Size() (int64, error)                { return l.blob.Size, nil }
func (l storedLayer) MediaType() (types.MediaType, error) { return "application/octet-stream", nil }

type storedManifest struct {
	store     *image.Store
	digest    image.Digest
	mediaType types.MediaType
}

func (m storedManifest) RawManifest() ([]byte, error)        { return m.store.ReadMetadata(m.digest) }
func (m storedManifest) MediaType() (types.MediaType, error) { return m.mediaType, nil }
