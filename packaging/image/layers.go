package image

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/distribution/reference"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/plan"
)

// parseParts validates one architecture's layers. known collects the blobs of
// the whole image, because a digest must have one description throughout.
func parseParts(layers []oci.Descriptor, records []containerRecord, known map[Digest]Blob) ([]part, error) {
	var parts []part
	names := map[string]bool{}
	containerBlobs := map[Digest]Blob{}
	for _, layer := range layers {
		b, err := parseBlob(layer)
		if err != nil {
			return nil, err
		}
		if earlier, ok := known[b.Digest]; ok && !earlier.Equal(b) {
			return nil, fmt.Errorf("layer %s is described in two ways", b.Digest)
		}
		known[b.Digest] = b
		switch layer.MediaType {
		case mediaTypeContainerBlob:
			containerBlobs[b.Digest] = b
		case mediaTypeProgram:
			p, err := parseProgram(layer.Annotations, b)
			if err != nil {
				return nil, fmt.Errorf("layer %s: %w", b.Digest, err)
			}
			if names[p.file.Name] {
				return nil, fmt.Errorf("program %s is listed twice", p.file.Name)
			}
			names[p.file.Name] = true
			parts = append(parts, p)
		default:
			return nil, fmt.Errorf("layer %s has the unknown media type %.100q; use a newer release", b.Digest, layer.MediaType)
		}
	}
	for _, record := range records {
		p, err := parseContainer(record, containerBlobs)
		if err != nil {
			return nil, fmt.Errorf("container image %.300q: %w", record.Reference, err)
		}
		if names[record.Reference] {
			return nil, fmt.Errorf("container image %s is listed twice", record.Reference)
		}
		names[record.Reference] = true
		parts = append(parts, p)
	}
	for _, b := range distinctBlobs(parts) {
		delete(containerBlobs, b.Digest)
	}
	if len(containerBlobs) > 0 {
		return nil, fmt.Errorf("%d layers belong to no container image", len(containerBlobs))
	}
	slices.SortStableFunc(parts, byUrgency)
	return parts, nil
}

func parseBlob(layer oci.Descriptor) (Blob, error) {
	b := Blob{Digest: Digest(layer.Digest), Size: layer.Size, Chunks: splitList[Digest](layer.Annotations[annotationChunks])}
	if err := b.checkShape(); err != nil {
		return Blob{}, err
	}
	for _, chunk := range b.Chunks {
		if err := chunk.Validate(); err != nil {
			return Blob{}, fmt.Errorf("chunks of layer %s: %w", b.Digest, err)
		}
	}
	return b, nil
}

func parseProgram(annotations map[string]string, b Blob) (part, error) {
	f := File{
		Name:      annotations[annotationName],
		Component: Component(annotations[annotationComponent]),
		Digest:    Digest(annotations[annotationDigest]),
		Blob:      b,
	}
	if !plainName.MatchString(f.Name) {
		return part{}, fmt.Errorf("%.140q is not a plain file name", f.Name)
	}
	urgency, ok := componentUrgency[f.Component]
	if !ok {
		return part{}, fmt.Errorf("unknown component %.40q", f.Component)
	}
	if err := f.Digest.Validate(); err != nil {
		return part{}, err
	}
	var err error
	if f.Size, err = strconv.ParseInt(annotations[annotationSize], 10, 64); err != nil || f.Size <= 0 {
		return part{}, fmt.Errorf("%.40q is not the size of a program", annotations[annotationSize])
	}
	roles := splitList[plan.Role](annotations[annotationRoles])
	return part{file: &f, blobs: []Blob{b}, roles: roles, urgency: urgency}, checkRoles(roles)
}

func parseContainer(record containerRecord, layers map[Digest]Blob) (part, error) {
	named, err := reference.ParseNamed(record.Reference)
	if err != nil {
		return part{}, err
	}
	if reference.IsNameOnly(named) {
		return part{}, reference.ErrTagInvalidFormat
	}
	if record.MediaType != oci.MediaTypeImageManifest && record.MediaType != mediaTypeDockerManifest {
		return part{}, fmt.Errorf("%.100q is not the media type of an image manifest", record.MediaType)
	}
	if len(record.Blobs) < 2 {
		return part{}, fmt.Errorf("it has %d blobs, and needs a manifest and a config", len(record.Blobs))
	}
	isIndex := record.IndexMediaType == oci.MediaTypeImageIndex || record.IndexMediaType == mediaTypeDockerIndex
	if record.IndexMediaType != "" && (!isIndex || len(record.Blobs) < 3) {
		return part{}, fmt.Errorf("it has no index of the media type %.100q", record.IndexMediaType)
	}
	c := Container{
		Reference: record.Reference, Manifest: record.Blobs[0], MediaType: record.MediaType,
		IndexMediaType: record.IndexMediaType, Extra: record.Extra,
	}
	for _, d := range record.Blobs {
		b, ok := layers[d]
		if !ok {
			return part{}, fmt.Errorf("its blob %.80q is not a layer", d)
		}
		c.Blobs = append(c.Blobs, b)
	}
	if size := c.Blobs[0].Size; size > MaxMetadataSize {
		return part{}, fmt.Errorf("its manifest has %d bytes; the limit is %d", size, MaxMetadataSize)
	}
	return part{container: &c, blobs: c.Blobs, roles: record.Roles, urgency: c.urgency()}, checkRoles(record.Roles)
}

func checkRoles(roles []plan.Role) error {
	unknown := func(r plan.Role) bool { return r != plan.Master && r != plan.Worker }
	if len(roles) == 0 || slices.ContainsFunc(roles, unknown) {
		return fmt.Errorf("%.80q is not a list of roles", joinList(roles))
	}
	return nil
}
