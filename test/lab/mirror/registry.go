package mirror

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

// registry is a pull-only OCI registry, by repository name.
type registry map[string]*repository

// repository holds one image behind an index, as upstream's multi-architecture images are.
type repository struct {
	// tag is empty when every tag names the image.
	tag              string
	index            digest.Digest
	manifests, blobs map[digest.Digest]content
}

func newRegistry(images []materials.Image) (registry, error) {
	repositories := registry{}
	for _, image := range images {
		r, err := newRepository(image)
		if err != nil {
			return nil, fmt.Errorf("image %s: %w", image.Repository, err)
		}
		repositories[image.Repository] = r
	}
	return repositories, nil
}

func newRepository(image materials.Image) (*repository, error) {
	r := &repository{tag: image.Tag, manifests: map[digest.Digest]content{}, blobs: map[digest.Digest]content{}}
	platform := v1.Platform{OS: "linux", Architecture: "amd64"}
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
		return nil, err
	}
	listed, err := addJSON(r.manifests, manifest.MediaType, manifest)
	if err != nil {
		return nil, err
	}
	listed.Platform = &platform
	index, err := addJSON(r.manifests, v1.MediaTypeImageIndex,
		v1.Index{Versioned: schema, MediaType: v1.MediaTypeImageIndex, Manifests: []v1.Descriptor{listed}})
	r.index = index.Digest
	return r, err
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
		if reference == r.tag || r.tag == "" && !strings.Contains(reference, ":") {
			sum = r.index
		}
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
