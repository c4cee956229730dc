package source

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
)

const (
	dockerManifestFile     = "manifest.json"
	dockerRepositoriesFile = "repositories"
	// annotationImageName is where Docker, containerd and BuildKit put an image's whole name.
	annotationImageName = "io.containerd.image.name"
)

// digestInName finds the digest in the name of a config, which tools spell HEX.json, sha256:HEX or blobs/sha256/HEX.
var digestInName = regexp.MustCompile(`([0-9a-f]{64})(?:\.json)?$`)

// listSaved reads the list of an archive's or a layout's images.
//
// From 25 on, Docker writes both lists. With containerd's image store the OCI one has the registry's own manifests,
// and so their digests. The classic store, which also writes "repositories", makes them up around uncompressed layers.
func (b *builder) listSaved(files savedFiles, transport string) ([]savedImage, error) {
	hasLayout, hasDockerList := files.has(oci.ImageIndexFile), files.has(dockerManifestFile)
	if !hasLayout && !hasDockerList {
		return nil, errors.New("it has neither manifest.json nor index.json; make it with `docker save`, not `docker export`")
	}
	askedForLayout := transport == ociArchive || transport == ociLayout
	if hasLayout && (askedForLayout || !files.has(dockerRepositoriesFile)) {
		saved, err := b.listLayout(files)
		if err != nil || len(saved) > 0 || !hasDockerList {
			return saved, err
		}
	}
	return b.listDockerArchive(files)
}

func (b *builder) listLayout(files savedFiles) ([]savedImage, error) {
	data, err := files.document(oci.ImageIndexFile)
	if err != nil {
		return nil, err
	}
	var index oci.Index
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", oci.ImageIndexFile, err)
	}
	if _, ours := index.Annotations[annotationArchive]; ours {
		return nil, errors.New("it holds a cluster image; use `sealer-seed load`, or name it in a Kubefile's FROM")
	}
	var saved []savedImage
	for _, entry := range index.Manifests {
		each := savedImage{refName: entry.Annotations[oci.AnnotationRefName]}
		name := entry.Annotations[annotationImageName]
		// Podman puts a whole name where others put a tag.
		if name == "" && strings.ContainsAny(each.refName, "/:") {
			name = each.refName
		}
		if ref, err := qualify(name); err == nil {
			each.names = []string{ref}
		}
		each.store = func(ctx context.Context, ref, arch string) (image.Container, error) {
			top, err := readVerified(ctx, files.readBlob, image.Digest(entry.Digest))
			if err != nil {
				return image.Container{}, err
			}
			from := publishedImage{top: top, mediaType: types.MediaType(entry.MediaType), readManifest: files.readBlob, readBlob: files.readBlob}
			return b.fetchPlatform(ctx, from, ref, arch)
		}
		saved = append(saved, each)
	}
	return saved, nil
}

// dockerEntry is one image in the manifest.json of `docker save`. Config and Layers are paths in the archive.
type dockerEntry struct {
	Config           string
	RepoTags, Layers []string
}

func (b *builder) listDockerArchive(files savedFiles) ([]savedImage, error) {
	data, err := files.document(dockerManifestFile)
	if err != nil {
		return nil, err
	}
	var entries []dockerEntry
	if err := json.Unmarshal(data, &entries); err != nil {
		return nil, fmt.Errorf("%s: %w", dockerManifestFile, err)
	}
	var saved []savedImage
	// Images share layers, and each is compressed once.
	compressed := map[digest.Digest]image.Blob{}
	for _, entry := range entries {
		each := savedImage{store: func(ctx context.Context, ref, arch string) (image.Container, error) {
			c, err := b.storeDockerEntry(ctx, files, entry, arch, compressed)
			c.Reference, c.Extra = ref, b.isExtra(ref)
			return c, err
		}}
		for _, name := range entry.RepoTags {
			ref, err := qualify(name)
			if err != nil {
				return nil, fmt.Errorf("%s: the name %.300q: %w", dockerManifestFile, name, err)
			}
			each.names = append(each.names, ref)
		}
		saved = append(saved, each)
	}
	return saved, nil
}

// storeDockerEntry gives the image a manifest, since that format keeps none. Its config, and so its ID, stays.
func (b *builder) storeDockerEntry(
	ctx context.Context,
	files savedFiles,
	entry dockerEntry,
	arch string,
	compressed map[digest.Digest]image.Blob,
) (c image.Container, _ error) {
	rawConfig, diffIDs, err := entry.readConfig(files, arch)
	if err != nil {
		return c, err
	}
	config, err := putBytes(b.store, rawConfig)
	if err != nil {
		return c, err
	}
	manifest := oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest,
		Config: describe(oci.MediaTypeImageConfig, config), Layers: []oci.Descriptor{},
	}
	blobs := []image.Blob{{}, config}
	for i, diffID := range diffIDs {
		layer, done := compressed[diffID]
		if !done {
			layer, err = b.compressLayer(ctx, files, entry.Layers[i], diffID)
		}
		if err != nil {
			return c, fmt.Errorf("its layer %.200s: %w", entry.Layers[i], err)
		}
		compressed[diffID] = layer
		blobs, manifest.Layers = append(blobs, layer), append(manifest.Layers, describe(oci.MediaTypeImageLayerZstd, layer))
	}
	raw, err := json.Marshal(manifest)
	if err != nil {
		return c, err
	}
	blobs[0], err = putBytes(b.store, raw)
	return image.Container{Manifest: blobs[0].Digest, MediaType: manifest.MediaType, Blobs: blobs}, err
}

// readConfig also gives the digest of each layer, uncompressed.
func (e dockerEntry) readConfig(files savedFiles, arch string) (raw []byte, diffIDs []digest.Digest, _ error) {
	raw, err := files.document(e.Config)
	if err != nil {
		return nil, nil, err
	}
	named := digestInName.FindStringSubmatch(e.Config)
	if named != nil && named[1] != digest.FromBytes(raw).Encoded() {
		return nil, nil, fmt.Errorf("its config: %w", image.ErrCorrupt)
	}
	var config struct {
		OS, Architecture string
		RootFS           oci.RootFS
	}
	if err := json.Unmarshal(raw, &config); err != nil {
		return nil, nil, fmt.Errorf("its config: %w", err)
	}
	if config.OS != "linux" || config.Architecture != arch {
		return nil, nil, wrongPlatform(config.OS+"/"+config.Architecture, arch)
	}
	if len(config.RootFS.DiffIDs) != len(e.Layers) {
		return nil, nil, fmt.Errorf("it has %d layers, and its config lists %d", len(e.Layers), len(config.RootFS.DiffIDs))
	}
	return raw, config.RootFS.DiffIDs, nil
}

func (b *builder) compressLayer(ctx context.Context, files savedFiles, name string, diffID digest.Digest) (layer image.Blob, _ error) {
	file, err := files.open(name)
	if err != nil {
		return layer, err
	}
	defer file.Close()
	digester := digest.SHA256.Digester()
	err = uncompress(bufio.NewReader(contextReader{ctx, file}), func(content io.Reader) (err error) {
		layer, _, err = b.store.Compress(io.TeeReader(content, digester.Hash()))
		return err
	})
	if err == nil && digester.Digest() != diffID {
		err = image.ErrCorrupt
	}
	return layer, err
}
