package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/sealer-seed/sealer/packaging/image"
)

// Pull copies a cluster image and its attachments from an OCI registry, with the Docker keychain's
// credentials, and skips the layers that the store has. Anything else at ref
// gives image.ErrNotClusterImage. It does not tag the image; progress may be nil.
func Pull(ctx context.Context, store *image.Store, ref string, access Access, progress func(string)) (*image.Image, error) {
	location, err := name.ParseReference(ref)
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", ref, err)
	}
	img, err := pull(ctx, store, access, location, &reporter{callback: progress})
	if err != nil {
		err = withRegistryRemedy(withFormatRemedy(err), location.Context().Registry, "make the image with sealer-seed build")
		return nil, fmt.Errorf("pull %s: %w", ref, err)
	}
	return img, nil
}

func pull(ctx context.Context, store *image.Store, access Access, location name.Reference, progress *reporter) (*image.Image, error) {
	progress.printf("pulling %s", location)
	repo, top, err := openRepository(ctx, access, location)
	if err != nil {
		return nil, err
	}
	if !top.MediaType.IsIndex() {
		return nil, image.ErrNotClusterImage
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(top.Manifest))
	if err != nil {
		return nil, err
	}
	root := image.DigestOf(top.Manifest)
	if err := store.PutMetadata(root, top.Manifest); err != nil {
		return nil, err
	}
	read := func(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
		if slices.ContainsFunc(index.Manifests, func(m v1.Descriptor) bool { return m.Digest.String() == string(d) }) {
			return repo.readManifest(ctx, d, consume)
		}
		return repo.readBlob(ctx, d, consume)
	}
	img, err := copyImage(ctx, store, read, root, progress)
	if err != nil {
		return nil, err
	}
	return img, repo.pullAttachments(ctx, store, root, progress)
}
