package image

import "github.com/sealer-seed/sealer/plan"

const formatVersion = 1

// The blobs of container images get a media type of ours, so that a tool which
// copies a cluster image does not take an embedded manifest for one to follow.
const (
	mediaTypeConfig        = "application/vnd.sealer.cluster.config.v1+json"
	mediaTypeProgram       = "application/vnd.sealer.cluster.program.v1+zstd"
	mediaTypeContainerBlob = "application/vnd.sealer.cluster.container-blob.v1"

	mediaTypeDockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	mediaTypeDockerIndex    = "application/vnd.docker.distribution.manifest.list.v2+json"
)

const (
	annotationFormat    = "io.sealer.cluster.format"
	annotationChunks    = "io.sealer.cluster.chunks"
	annotationName      = "io.sealer.cluster.program.name"
	annotationComponent = "io.sealer.cluster.program.component"
	annotationDigest    = "io.sealer.cluster.program.digest"
	annotationSize      = "io.sealer.cluster.program.size"
	annotationRoles     = "io.sealer.cluster.roles"
	// annotationPrevious is on a name in the store: the digest that it had before.
	annotationPrevious = "io.sealer.cluster.previous"
	// annotationChecksum is on the index.json of a store or an archive.
	annotationChecksum = "io.sealer.cluster.checksum"
)

// config is the config blob of one architecture's manifest.
type config struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
	Versions
	Containers []containerRecord `json:"containers"`
	Product    plan.Product      `json:"product,omitzero"`
}

// Versions are those of Kubernetes, and the tags of the container images that it needs beside its own.
type Versions struct {
	Kubernetes string `json:"kubernetes"`
	EtcdTag    string `json:"etcdTag"`
	CoreDNSTag string `json:"coreDNSTag"`
	PauseTag   string `json:"pauseTag"`
}

// AppsAlone reports whether the image has no Kubernetes, and so is only for merging into one that has.
func (v Versions) AppsAlone() bool { return v == Versions{} }

// containerRecord says which layers make up a container image; its manifest comes first.
type containerRecord struct {
	Reference string      `json:"reference"`
	MediaType string      `json:"mediaType"`
	Blobs     []Digest    `json:"blobs"`
	Roles     []plan.Role `json:"roles"`
	Extra     bool        `json:"extra,omitempty"`
	// IndexMediaType is set if the last blob is an index. The first release takes that blob for a layer, which does no harm.
	IndexMediaType string `json:"indexMediaType,omitempty"`
}
