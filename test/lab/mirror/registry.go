package mirror

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

// registry is a pull-only OCI registry, by repository name.
type registry map[string]*repository

// repository has an index behind each tag, as upstream's multi-architecture images do.
type repository struct {
	tags             map[string]digest.Digest
	listed           map[string][]v1.Descriptor
	manifests, blobs map[digest.Digest]content
}

func (repositories registry) add(image materials.Image) error {
	r := repositories[image.Repository]
	if r == nil {
		r = &repository{map[string]digest.Digest{}, map[string][]v1.Descriptor{}, map[digest.Digest]content{}, map[digest.Digest]content{}}
		repositories[image.Repository] = r
	}
	platform := v1.Platform{OS: "linux", Architecture: image.Arch}
	schema := specs.Versioned{SchemaVersion: 2}
	config := v1.Image{Platform: platform, Config: image.Config, RootFS: v1.RootFS{Type: "layers"}}
	manifest := v1.Manifest{Versioned: schema, MediaType: v1.MediaTypeImageManifest}
	for _, layer := range image.Layers {
		r.blobs[layer.Digest] = content{mediaType: octetStream, file: layer.Path}
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.DiffID)
		manifest.Layers = append(manifest.Layers, v1.Descriptor{MediaType: v1.MediaTypeImageLayerGzip, Digest: layer.Digest, Size: layer.Size})
	}
	var err error
	if manifest.Config, err = addJSON(r.blobs, v1.MediaTypeImageConfig, config); err != nil {
		return err
	}
	listed, err := addJSON(r.manifests, manifest.MediaType, manifest)
	if err != nil {
		return err
	}
	listed.Platform = &platform
	r.listed[image.Tag] = append(r.listed[image.Tag], listed)
	index, err := addJSON(r.manifests, v1.MediaTypeImageIndex,
		v1.Index{Versioned: schema, MediaType: v1.MediaTypeImageIndex, Manifests: r.listed[image.Tag]})
	r.tags[image.Tag] = index.Digest
	return err
}

func addJSON(to map[digest.Digest]content, mediaType string, value any) (v1.Descriptor, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return v1.Descriptor{}, err
	}
	sum := digest.FromBytes(text)
	to[sum] = content{mediaType: mediaType, bytes: text}
	return v1.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(text))}, nil
}

var pullPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

func (repositories registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/v2/" {
		content{mediaType: "application/json", bytes: []byte("{}")}.ServeHTTP(w, request)
		return
	}
	parts := pullPath.FindStringSubmatch(request.URL.Path)
	if parts == nil || repositories[parts[1]] == nil {
		unknown(w, "NAME_UNKNOWN")
		return
	}
	r, reference := repositories[parts[1]], parts[3]
	table, code, sum := r.blobs, "BLOB_UNKNOWN", digest.Digest(reference)
	if parts[2] == "manifests" {
		table, code = r.manifests, "MANIFEST_UNKNOWN"
		sum = cmp.Or(r.tags[reference], sum)
	}
	reply, ok := table[sum]
	if !ok {
		unknown(w, code)
		return
	}
	w.Header().Set("Docker-Content-Digest", sum.String())
	reply.ServeHTTP(w, request)
}

func unknown(w http.ResponseWriter, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	fmt.Fprintf(w, `{"errors":[{"code":%q,"message":"not among the lab's materials"}]}`, code)
}
