package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/packaging/image"
)

// publishedImage is a container image in a registry or an OCI layout.
type publishedImage struct {
	// top is its index or its only manifest.
	top                    []byte
	mediaType              types.MediaType
	readManifest, readBlob blobReader
}

// fetchContainer returns one container image for each architecture. The tag is
// resolved once, so all come from the same index even if it moves meanwhile.
func (b *builder) fetchContainer(ctx context.Context, ref string) (map[string]image.Container, error) {
	location, err := b.required.mirrors.locate(ref)
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", ref, err)
	}
	b.progress.printf("pulling %s", ref)
	containers, err := b.fetchPlatforms(ctx, location, storedName(ref))
	if err != nil {
		err = withRegistryRemedy(err, location.Context().Registry, "use another registry with --registry-mirror")
		return nil, fmt.Errorf("pull %s from %s: %w", ref, location.Context(), err)
	}
	return containers, nil
}

func (b *builder) fetchPlatforms(ctx context.Context, location name.Reference, ref string) (map[string]image.Container, error) {
	repo, top, err := openRepository(ctx, b.required.mirrors.reach(b.access), location)
	if err != nil {
		return nil, err
	}
	published := publishedImage{top: top.Manifest, mediaType: top.MediaType, readManifest: repo.readManifest, readBlob: repo.readBlob}
	containers := map[string]image.Container{}
	for _, arch := range b.required.Architectures {
		containers[arch], err = b.fetchPlatform(ctx, published, ref, arch)
		if err != nil {
			return nil, err
		}
	}
	return containers, nil
}

// isExtra is false for the container images of Kubernetes itself.
func (b *builder) isExtra(ref string) bool { return !slices.Contains(b.systemImages, ref) }

// fetchPlatform stores one architecture of an image, under the name ref. An extra image stays as it
// is and keeps its index, since pods may name it by either digest. Any other is repacked.
func (b *builder) fetchPlatform(ctx context.Context, from publishedImage, ref, arch string) (image.Container, error) {
	c := image.Container{Reference: ref, Extra: b.isExtra(ref)}
	raw, mediaType, err := from.manifestFor(ctx, arch)
	if err != nil {
		return c, err
	}
	if !mediaType.IsImage() {
		return c, fmt.Errorf("its media type %q is not that of an OCI or Docker schema 2 image", mediaType)
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return c, err
	}
	c.Manifest, c.MediaType = image.DigestOf(raw), string(cmp.Or(manifest.MediaType, mediaType))
	// repack corrects the config of an image of Kubernetes' own, if an index vouches for its architecture.
	vouched := from.mediaType.IsIndex() && !c.Extra
	c.Blobs, err = b.fetchContainerBlobs(ctx, from.readBlob, raw, manifest, arch, vouched)
	switch {
	case err != nil:
		return c, err
	case !c.Extra:
		return repack(b.store, c, manifest, arch)
	// A built-in addon's pods name their image by its tag. Without its index, what `apply` builds keeps the first release's digest.
	case !from.mediaType.IsIndex() || slices.Contains(b.required.addonImages, ref):
		return c, nil
	}
	index, err := putBytes(b.store, from.top)
	c.Blobs, c.IndexMediaType = append(c.Blobs, index), string(from.mediaType)
	return c, err
}

func (p publishedImage) manifestFor(ctx context.Context, arch string) ([]byte, types.MediaType, error) {
	if !p.mediaType.IsIndex() {
		return p.top, p.mediaType, nil
	}
	desc, err := platformIn(p.top, arch)
	if err != nil {
		return nil, "", err
	}
	raw, err := readVerified(ctx, p.readManifest, image.Digest(desc.Digest.String()))
	return raw, desc.MediaType, err
}

// readVerified reads an index or a manifest.
func readVerified(ctx context.Context, read blobReader, d image.Digest) (data []byte, _ error) {
	err := read(ctx, d, func(r io.Reader) (err error) {
		data, err = readDocument(r)
		return err
	})
	if err == nil && image.DigestOf(data) != d {
		err = fmt.Errorf("blob %s: %w", d, image.ErrCorrupt)
	}
	return data, err
}

func readDocument(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, image.MaxMetadataSize+1))
	if len(data) > image.MaxMetadataSize {
		return nil, tooLargeError(image.MaxMetadataSize)
	}
	return data, err
}

func putBytes(store *image.Store, data []byte) (image.Blob, error) {
	return store.PutBlob(image.DigestOf(data), bytes.NewReader(data))
}

// baselineVariant is the variant that every CPU of an architecture runs.
var baselineVariant = map[string]string{"amd64": "v1", "arm64": "v8"}

func platformIn(rawIndex []byte, arch string) (v1.Descriptor, error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(rawIndex))
	if err != nil {
		return v1.Descriptor{}, err
	}
	var offered []string
	for _, m := range index.Manifests {
		p := m.Platform
		if p == nil {
			continue
		}
		if p.OS == "linux" && p.Architecture == arch && (p.Variant == "" || p.Variant == baselineVariant[arch]) {
			return m, nil
		}
		offered = append(offered, p.String())
	}
	return v1.Descriptor{}, wrongPlatform(strings.Join(sets.List(sets.New(offered...)), ", "), arch)
}

// platformError says that an image has nothing for an architecture.
type platformError struct{ error }

func wrongPlatform(offered, arch string) error {
	return platformError{fmt.Errorf("it is for %q, not linux/%s; use an image that has it, or leave %s out of --arch", offered, arch, arch)}
}

// fetchContainerBlobs checks the config's platform before it fetches any layer.
func (b *builder) fetchContainerBlobs(
	ctx context.Context,
	read blobReader,
	rawManifest []byte,
	manifest *v1.Manifest,
	arch string,
	vouched bool,
) ([]image.Blob, error) {
	if manifest.Config.Size > image.MaxMetadataSize {
		return nil, fmt.Errorf("its config: %w", tooLargeError(image.MaxMetadataSize))
	}
	config, err := b.fetchBlob(ctx, read, manifest.Config)
	if err != nil {
		return nil, err
	}
	rawConfig, err := b.store.ReadMetadata(config.Digest)
	if err != nil {
		return nil, err
	}
	var platform struct{ OS, Architecture string }
	if err := json.Unmarshal(rawConfig, &platform); err != nil {
		return nil, fmt.Errorf("its config: %w", err)
	}
	if platform.OS != "linux" || (platform.Architecture != arch && !vouched) {
		return nil, wrongPlatform(platform.OS+"/"+platform.Architecture, arch)
	}
	stored, err := putBytes(b.store, rawManifest)
	if err != nil {
		return nil, err
	}
	blobs := []image.Blob{stored, config}
	for _, desc := range manifest.Layers {
		layer, err := b.fetchBlob(ctx, read, desc)
		if err != nil {
			return nil, err
		}
		blobs = append(blobs, layer)
	}
	return blobs, nil
}

// fetchBlob downloads a layer once, however many images share it.
func (b *builder) fetchBlob(ctx context.Context, read blobReader, desc v1.Descriptor) (image.Blob, error) {
	d := image.Digest(desc.Digest.String())
	blob, err, _ := b.blobFetches.Do(string(d), func() (any, error) {
		return ensureBlob(ctx, b.store, read, d, desc.Size)
	})
	return blob.(image.Blob), err
}
