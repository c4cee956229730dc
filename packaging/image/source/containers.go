package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/packaging/image"
)

// fetchContainer returns one container image for each architecture. The tag is
// resolved once, so all come from the same index even if it moves meanwhile.
func (b *builder) fetchContainer(ctx context.Context, ref string) (map[string]image.Container, error) {
	location, err := b.required.mirrors.locate(ref)
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", ref, err)
	}
	b.progress.printf("pulling %s", ref)
	extra := slices.Contains(b.required.ExtraImages, ref)
	containers, err := b.fetchPlatforms(ctx, location, extra)
	if err != nil {
		err = withRegistryRemedy(err, location.Context().Registry, "use another registry with --registry-mirror")
		return nil, fmt.Errorf("pull %s from %s: %w", ref, location.Context(), err)
	}
	for arch, c := range containers {
		// An extra image keeps its digest, by which pods may name it.
		c.Reference, c.Extra = withoutDigest(ref), extra
		if !c.Extra {
			if c, err = repack(b.store, c, arch); err != nil {
				return nil, fmt.Errorf("repack %s: %w", ref, err)
			}
		}
		containers[arch] = c
	}
	return containers, nil
}

func (b *builder) fetchPlatforms(ctx context.Context, location name.Reference, extra bool) (map[string]image.Container, error) {
	repo, top, err := openRepository(ctx, b.required.mirrors.reach(b.network), location)
	if err != nil {
		return nil, err
	}
	containers := map[string]image.Container{}
	for _, arch := range b.required.Architectures {
		desc := top
		if top.MediaType.IsIndex() {
			d, err := pickPlatform(top.Manifest, arch)
			if err != nil {
				return nil, err
			}
			if desc, err = repo.manifest(ctx, d); err != nil {
				return nil, err
			}
		}
		if !desc.MediaType.IsImage() {
			return nil, fmt.Errorf("its media type %q is not that of an OCI or Docker schema 2 image", desc.MediaType)
		}
		manifest, err := v1.ParseManifest(bytes.NewReader(desc.Manifest))
		if err != nil {
			return nil, err
		}
		c := image.Container{Manifest: image.DigestOf(desc.Manifest), MediaType: string(cmp.Or(manifest.MediaType, desc.MediaType))}
		// repack corrects the config of an image of Kubernetes' own, if an index vouches for its architecture.
		vouched := top.MediaType.IsIndex() && !extra
		if c.Blobs, err = b.fetchContainerBlobs(ctx, repo, desc.Manifest, manifest, arch, vouched); err != nil {
			return nil, err
		}
		containers[arch] = c
	}
	return containers, nil
}

// baselineVariant is the variant that every CPU of an architecture runs.
var baselineVariant = map[string]string{"amd64": "v1", "arm64": "v8"}

func pickPlatform(rawIndex []byte, arch string) (image.Digest, error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(rawIndex))
	if err != nil {
		return "", err
	}
	var offered []string
	for _, m := range index.Manifests {
		p := m.Platform
		if p == nil {
			continue
		}
		if p.OS == "linux" && p.Architecture == arch && (p.Variant == "" || p.Variant == baselineVariant[arch]) {
			return image.Digest(m.Digest.String()), nil
		}
		offered = append(offered, p.String())
	}
	return "", wrongPlatform(strings.Join(sets.List(sets.New(offered...)), ", "), arch)
}

func wrongPlatform(offered, arch string) error {
	return fmt.Errorf("it is for %q, not linux/%s; use an image that has it, or leave %s out of --arch", offered, arch, arch)
}

// fetchContainerBlobs checks the config's platform before it fetches any layer.
func (b *builder) fetchContainerBlobs(
	ctx context.Context,
	repo *repository,
	rawManifest []byte,
	manifest *v1.Manifest,
	arch string,
	vouched bool,
) ([]image.Blob, error) {
	if manifest.Config.Size > image.MaxMetadataSize {
		return nil, fmt.Errorf("its config: %w", tooLargeError(image.MaxMetadataSize))
	}
	config, err := b.fetchBlob(ctx, repo, manifest.Config)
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
	stored, err := b.store.PutBlob(image.DigestOf(rawManifest), bytes.NewReader(rawManifest))
	if err != nil {
		return nil, err
	}
	blobs := []image.Blob{stored, config}
	for _, desc := range manifest.Layers {
		layer, err := b.fetchBlob(ctx, repo, desc)
		if err != nil {
			return nil, err
		}
		blobs = append(blobs, layer)
	}
	return blobs, nil
}

// fetchBlob downloads a layer once, however many images share it.
func (b *builder) fetchBlob(ctx context.Context, repo *repository, desc v1.Descriptor) (image.Blob, error) {
	d := image.Digest(desc.Digest.String())
	blob, err, _ := b.blobFetches.Do(string(d), func() (any, error) {
		return ensureBlob(ctx, b.store, repo.readBlob, d, desc.Size)
	})
	return blob.(image.Blob), err
}
