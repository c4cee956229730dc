package source

import (
	"encoding/json"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
)

// annotationOrigin, on a repacked manifest, is the digest of the one that upstream published.
const annotationOrigin = "io.sealer.cluster.origin"

// repack gives a container image zstd layers in place of gzip ones, which every host would take
// three times as long to unpack. Its files stay. So does its config, and with it the image's ID, unless that names another architecture.
func repack(store *image.Store, c image.Container, original *v1.Manifest, arch string) (image.Container, error) {
	config, err := configFor(store, c, arch)
	if err != nil {
		return c, err
	}
	layers := c.Blobs[2:]
	manifest := oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest,
		Config: describe(oci.MediaTypeImageConfig, config), Annotations: map[string]string{annotationOrigin: string(c.Manifest)},
	}
	blobs := []image.Blob{{}, config}
	for i, layer := range layers {
		mediaType := string(original.Layers[i].MediaType)
		if mediaType == oci.MediaTypeImageLayerGzip || mediaType == string(types.DockerLayer) {
			mediaType = oci.MediaTypeImageLayerZstd
			if layer, err = recompress(store, layer); err != nil {
				return c, fmt.Errorf("its layer %s: %w", layers[i].Digest, err)
			}
		}
		blobs, manifest.Layers = append(blobs, layer), append(manifest.Layers, describe(mediaType, layer))
	}
	raw, _ := json.Marshal(manifest) // texts and numbers always encode
	c.Manifest, c.MediaType, c.Blobs = image.DigestOf(raw), manifest.MediaType, blobs
	blobs[0], err = putBytes(store, raw)
	return c, err
}

func describe(mediaType string, b image.Blob) oci.Descriptor {
	return oci.Descriptor{MediaType: mediaType, Digest: digest.Digest(b.Digest), Size: b.Size}
}

func recompress(store *image.Store, layer image.Blob) (image.Blob, error) {
	file, err := store.OpenBlob(layer.Digest)
	if err != nil {
		return image.Blob{}, err
	}
	defer file.Close()
	files, err := gzip.NewReader(file)
	if err != nil {
		return image.Blob{}, err
	}
	layer, _, err = store.Compress(files)
	return layer, err
}
