package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
)

// PullSealer converts an image that the original sealer pushed. Anything else gives image.ErrNotClusterImage.
// Of o it uses the architectures that the image has, the mirrors, Access and Progress, which must be set.
func PullSealer(ctx context.Context, store *image.Store, ref string, o BuildOptions) (img *image.Image, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("pull %s: %w", ref, withFormatRemedy(err))
		}
	}()
	location, err := name.ParseReference(ref)
	if err != nil {
		return nil, err
	}
	repo, top, err := openRepository(ctx, o.Access, location)
	if err != nil {
		return nil, err
	}
	platforms, err := blobSource{store, repo.readBlob, repo.readManifest}.platforms(ctx, top.Manifest)
	if err != nil {
		return nil, err
	}
	return convert(ctx, store, platforms, o)
}

// LoadSealer is PullSealer for what `sealer save` wrote. It also gives the names that the image was saved under.
func LoadSealer(ctx context.Context, store *image.Store, path string, o BuildOptions) (_ *image.Image, names []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	platforms, names, err := savedPlatforms(ctx, store, io.NewSectionReader(file, 0, math.MaxInt64))
	var img *image.Image
	if err == nil {
		img, err = convert(ctx, store, platforms, o)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("load %s: %w", path, withFormatRemedy(err))
	}
	return img, slices.DeleteFunc(names, func(name string) bool {
		_, err := image.ParseReference(name)
		return err != nil
	}), nil
}

func fromStart(r *io.SectionReader) *io.SectionReader { return io.NewSectionReader(r, 0, r.Size()) }

func readSmall(entry *io.SectionReader) ([]byte, error) {
	if entry == nil || entry.Size() > image.MaxMetadataSize {
		return nil, fmt.Errorf("a file that describes the image is missing or too large, so it is %w", image.ErrNotClusterImage)
	}
	return io.ReadAll(fromStart(entry))
}

func savedPlatforms(ctx context.Context, store *image.Store, file *io.SectionReader) (platforms []sealerImage, names []string, _ error) {
	entries, err := listTar(fromStart(file))
	if err != nil {
		return nil, nil, err
	}
	if entries[oci.ImageIndexFile] != nil {
		return layoutPlatforms(ctx, store, entries)
	}
	metadata, err := readSmall(entries["Metadata"])
	if err != nil {
		return nil, nil, err
	}
	var saved map[string]struct{ Manifests []struct{ ID string } }
	if json.Unmarshal(metadata, &saved) != nil {
		// From 0.9 on, several architectures are a layout each, beside their name.
		for _, entry := range slices.Sorted(maps.Keys(entries)) {
			if inner, err := listTar(fromStart(entries[entry])); err == nil && inner[oci.ImageIndexFile] != nil {
				found, _, err := layoutPlatforms(ctx, store, inner)
				platforms = append(platforms, found...)
				if err != nil {
					return nil, nil, err
				}
			}
		}
		return platforms, []string{strings.TrimSpace(string(metadata))}, nil
	}
	names = slices.Collect(maps.Keys(saved))
	if len(names) != 1 {
		return nil, nil, fmt.Errorf("it holds %d images; save exactly one", len(names))
	}
	for _, m := range saved[names[0]].Manifests {
		var object sealerObject
		text, err := readSmall(entries[m.ID+".yaml"])
		if err := cmp.Or(err, yaml.Unmarshal(text, &object)); err != nil {
			return nil, nil, err
		}
		platform := sealerImage{
			arch: cmp.Or(object.Spec.Platform.Architecture, "amd64"),
			unpack: func(_ context.Context, dir rootfs.Dir) (err error) {
				// Each layer is a directory, named by its ID.
				for _, layer := range object.Spec.Layers {
					if id := strings.TrimPrefix(layer.ID, "sha256:"); id != "" && err == nil {
						err = dir.UnpackBelow(fromStart(file), id)
					}
				}
				return err
			},
		}
		object.describe(&platform)
		platforms = append(platforms, platform)
	}
	return platforms, names, nil
}

func layoutPlatforms(
	ctx context.Context,
	store *image.Store,
	entries map[string]*io.SectionReader,
) (_ []sealerImage, names []string, _ error) {
	raw, err := readSmall(entries[oci.ImageIndexFile])
	var index oci.Index
	if err := cmp.Or(err, json.Unmarshal(raw, &index)); err != nil {
		return nil, nil, err
	}
	for _, m := range index.Manifests {
		names = append(names, m.Annotations[oci.AnnotationRefName])
	}
	archive := &Archive{entries: entries}
	platforms, err := blobSource{store, archive.readBlob, archive.readBlob}.platforms(ctx, raw)
	return platforms, names, err
}

// blobSource is a registry's repository, or an OCI archive.
type blobSource struct {
	store                  *image.Store
	readBlob, readManifest blobReader
}

// platforms reads an index or a manifest. No digest can lead back to itself, so the walk ends.
func (l blobSource) platforms(ctx context.Context, raw []byte) (platforms []sealerImage, _ error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	if len(index.Manifests) == 0 {
		platform, err := l.platform(ctx, raw)
		return []sealerImage{platform}, err
	}
	for _, m := range index.Manifests {
		raw, err := readVerified(ctx, l.readManifest, image.Digest(m.Digest.String()))
		if err != nil {
			return nil, err
		}
		found, err := l.platforms(ctx, raw)
		platforms = append(platforms, found...)
		if err != nil {
			return nil, err
		}
	}
	return platforms, nil
}

func (l blobSource) platform(ctx context.Context, raw []byte) (platform sealerImage, _ error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil || manifest.Config.Digest.Hex == "" {
		return platform, image.ErrNotClusterImage
	}
	config, err := readVerified(ctx, l.readBlob, image.Digest(manifest.Config.Digest.String()))
	if err != nil {
		return platform, err
	}
	var object sealerObject
	var extension sealerExtension
	switch text := manifest.Annotations[annotationExtension]; {
	case json.Unmarshal(config, &object) != nil || (text == "" && len(object.Spec.Layers) == 0):
		return platform, image.ErrNotClusterImage
	case text == "":
		object.describe(&platform)
	default:
		if err = json.Unmarshal([]byte(text), &extension); err == nil {
			err = extension.describe(&platform)
		}
	}
	platform.arch = cmp.Or(object.Architecture, object.Spec.Platform.Architecture, "amd64")
	platform.unpack = func(ctx context.Context, dir rootfs.Dir) error {
		for _, layer := range manifest.Layers {
			if err := l.unpack(ctx, layer, dir); err != nil {
				return fmt.Errorf("its layer %s: %w", layer.Digest, err)
			}
		}
		return nil
	}
	return platform, err
}

// unpack goes through the store, so that nothing unverified is unpacked, and a second try fetches nothing.
func (l blobSource) unpack(ctx context.Context, desc v1.Descriptor, dir rootfs.Dir) error {
	blob, err := ensureBlob(ctx, l.store, l.readBlob, image.Digest(desc.Digest.String()), desc.Size)
	if err != nil {
		return err
	}
	file, err := l.store.OpenBlob(blob.Digest)
	if err != nil {
		return err
	}
	defer file.Close()
	return uncompress(bufio.NewReader(file), dir.Unpack)
}
