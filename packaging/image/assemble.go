package image

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Contents is what Assemble makes an image of. Files and Containers are keyed by architecture.
type Contents struct {
	Versions
	Files      map[string][]File
	Containers map[string][]Container
	Product    plan.Product
}

// NewContents gives contents with no files and no container images yet.
func NewContents(v Versions) Contents {
	return Contents{Versions: v, Files: map[string][]File{}, Containers: map[string][]Container{}}
}

// Put adds a file, in place of any with its name.
func (c Contents) Put(arch string, f File) {
	c.Files[arch] = append(slices.DeleteFunc(c.Files[arch], func(other File) bool { return other.Name == f.Name }), f)
}

// Assemble writes the metadata of an image whose layers came from PutFile and
// PutBlob. The digest depends on the contents alone, not on their order or the time.
func (s *Store) Assemble(c Contents) (*Image, error) {
	index := oci.Index{
		Versioned:   specs.Versioned{SchemaVersion: 2},
		MediaType:   oci.MediaTypeImageIndex,
		Annotations: map[string]string{annotationFormat: strconv.Itoa(formatVersion)},
	}
	for _, arch := range sets.List(sets.KeySet(c.Files).Union(sets.KeySet(c.Containers))) {
		manifest, err := s.assembleManifest(c, arch)
		if err != nil {
			return nil, fmt.Errorf("write the %s manifest: %w", arch, err)
		}
		manifest.Platform = &oci.Platform{OS: "linux", Architecture: arch}
		index.Manifests = append(index.Manifests, manifest)
	}
	root, err := s.putJSON(oci.MediaTypeImageIndex, index)
	if err != nil {
		return nil, fmt.Errorf("write the image index: %w", err)
	}
	return s.Image(Digest(root.Digest))
}

func (s *Store) assembleManifest(c Contents, arch string) (oci.Descriptor, error) {
	manifest := oci.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest}
	for _, f := range slices.SortedFunc(slices.Values(c.Files[arch]), func(a, b File) int { return cmp.Compare(a.Name, b.Name) }) {
		layer := describeLayer(mediaTypeProgram, f.Blob)
		layer.Annotations[annotationName] = f.Name
		layer.Annotations[annotationComponent] = string(f.Component)
		layer.Annotations[annotationDigest] = string(f.Digest)
		layer.Annotations[annotationSize] = strconv.FormatInt(f.Size, 10)
		layer.Annotations[annotationRoles] = joinList(f.Roles())
		manifest.Layers = append(manifest.Layers, layer)
	}

	cfg := config{Architecture: arch, OS: "linux", Versions: c.Versions, Product: c.Product}
	listed := map[Digest]bool{}
	for _, ctr := range slices.SortedFunc(slices.Values(c.Containers[arch]), func(a, b Container) int { return cmp.Compare(a.Reference, b.Reference) }) {
		if len(ctr.Blobs) == 0 || ctr.Blobs[0].Digest != ctr.Manifest {
			return oci.Descriptor{}, fmt.Errorf("the first blob of %s is not its manifest", ctr.Reference)
		}
		record := containerRecord{Reference: ctr.Reference, MediaType: ctr.MediaType, Extra: ctr.Extra, Roles: []plan.Role{plan.Master}}
		record.IndexMediaType = ctr.IndexMediaType
		if u := ctr.urgency(); u != forEtcd && u != forControlPlane {
			record.Roles = append(record.Roles, plan.Worker)
		}
		for _, b := range ctr.Blobs {
			record.Blobs = append(record.Blobs, b.Digest)
			if !listed[b.Digest] {
				listed[b.Digest] = true
				manifest.Layers = append(manifest.Layers, describeLayer(mediaTypeContainerBlob, b))
			}
		}
		cfg.Containers = append(cfg.Containers, record)
	}

	var err error
	if manifest.Config, err = s.putJSON(mediaTypeConfig, cfg); err != nil {
		return oci.Descriptor{}, err
	}
	return s.putJSON(oci.MediaTypeImageManifest, manifest)
}

func describeLayer(mediaType string, b Blob) oci.Descriptor {
	return oci.Descriptor{
		MediaType:   mediaType,
		Digest:      digest.Digest(b.Digest),
		Size:        b.Size,
		Annotations: map[string]string{annotationChunks: joinList(b.Chunks)},
	}
}

func (s *Store) putJSON(mediaType string, v any) (oci.Descriptor, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return oci.Descriptor{}, err
	}
	d := DigestOf(data)
	return oci.Descriptor{MediaType: mediaType, Digest: digest.Digest(d), Size: int64(len(data))}, s.PutMetadata(d, data)
}

func joinList[T ~string](items []T) string {
	return strings.Join(lists.Map(items, func(item T) string { return string(item) }), ",")
}

func splitList[T ~string](list string) []T {
	return lists.Map(strings.Split(list, ","), func(text string) T { return T(text) })
}
