// Package image is the cluster image's format and its on-disk store.
//
// A cluster image is an OCI image index with one manifest per architecture.
// Its layers are programs and the blobs of container images, and each lists
// the digests of its chunks, so the image digest vouches for every chunk.
package image

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

var (
	// ErrNotFound marks an image, blob or chunk that the store does not hold.
	ErrNotFound = errors.New("not in the store")
	// ErrCorrupt marks bytes that do not match their digest.
	ErrCorrupt = errors.New("content does not match its digest")
	// ErrNotClusterImage marks an OCI artifact of some other format.
	ErrNotClusterImage = errors.New("not a cluster image made by sealer-seed build")
)

// Component is a group of programs that are installed together.
type Component string

// The components of a cluster image.
const (
	// Kubernetes is kubeadm, kubelet and kubectl.
	Kubernetes Component = "kubernetes"
	// Runtime is containerd, containerd-shim-runc-v2, ctr and runc.
	Runtime Component = "runtime"
	// CNI is the bridge, host-local, portmap and loopback plugins.
	CNI Component = "cni"
	// Helm is that one program, and a Chart is a packaged chart, named NAME.tgz. Only masters get these.
	Helm  Component = "helm"
	Chart Component = "chart"
	// Rootfs is a tar, named RootfsName, of the files that a Kubefile or sealer has added.
	Rootfs Component = "rootfs"
)

// RootfsName is the name of the one file of the component Rootfs.
const RootfsName = "rootfs.tar"

// File is one program. Blob is its zstd form; Digest and Size are those of the program itself.
type File struct {
	Name      string
	Component Component
	Blob      Blob
	Digest    Digest
	Size      int64
}

// Roles lists those whose hosts get the file.
func (f File) Roles() []plan.Role {
	if f.Component == Helm || f.Component == Chart || f.Name == "kubectl" {
		return []plan.Role{plan.Master}
	}
	return []plan.Role{plan.Master, plan.Worker}
}

// Container is a container image for one architecture.
type Container struct {
	// Reference is fully qualified, as containerd names it: docker.io/library/busybox:lab. One with no tag has a digest.
	Reference string
	Manifest  Digest
	// MediaType is that of the manifest.
	MediaType string
	// Blobs are the manifest, the config, the layers, and then any index.
	Blobs []Blob
	// IndexMediaType is set if the image keeps the index that listed its manifest, by whose digest pods may name it.
	IndexMediaType string
	// Extra marks an image that the user added and Kubernetes itself does not need.
	Extra bool
}

// Index is the digest of the image's index, or empty if it keeps none.
func (c Container) Index() Digest {
	if c.IndexMediaType == "" {
		return ""
	}
	return c.Blobs[len(c.Blobs)-1].Digest
}

// Answers reports whether a pod that names a fully qualified reference gets this image. Beside a digest, a tag does not count.
func (c Container) Answers(reference string) bool {
	_, pin, pinned := strings.Cut(reference, "@")
	if !pinned {
		return reference == c.Reference
	}
	return Repository(reference) == Repository(c.Reference) && (Digest(pin) == c.Manifest || Digest(pin) == c.Index())
}

// Repository is a fully qualified reference without its tag and its digest.
func Repository(reference string) string {
	name, _, _ := strings.Cut(reference, "@")
	dir, last := path.Split(name)
	last, _, _ = strings.Cut(last, ":")
	return dir + last
}

// Image is the validated metadata of a cluster image. It is shared, as are the chunk
// lists that its methods return, and must not be changed.
type Image struct {
	Digest Digest
	Versions
	Architectures []string
	Product       plan.Product

	parts              map[string][]part // by architecture, most urgent first
	manifests, configs []Digest
}

// Manifests lists the manifest of each architecture.
func (i *Image) Manifests() []Digest { return slices.Clone(i.manifests) }

// Metadata lists the blobs that are not layers, each before the one that refers to it: configs, manifests, the index.
func (i *Image) Metadata() []Digest { return slices.Concat(i.configs, i.manifests, []Digest{i.Digest}) }

// part is a program or a container image, with who needs it and how soon.
type part struct {
	file      *File
	container *Container
	blobs     []Blob
	roles     []plan.Role
	urgency   urgency
}

// urgency orders parts by when an install first waits for them.
type urgency int

const (
	forRuntime urgency = iota
	forKubernetes
	forCNI
	forPause
	forEtcd
	forControlPlane
	forKubeProxy
	forCoreDNS
	forExtra
)

var componentUrgency = map[Component]urgency{
	Runtime:    forRuntime,
	Kubernetes: forKubernetes,
	CNI:        forCNI,
	Helm:       forExtra,
	Chart:      forExtra,
	Rootfs:     forRuntime,
}

func (c Container) urgency() urgency {
	if c.Extra {
		return forExtra
	}
	name, _, _ := strings.Cut(path.Base(c.Reference), ":")
	switch name {
	case "pause":
		return forPause
	case "etcd":
		return forEtcd
	case "kube-proxy":
		return forKubeProxy
	case "coredns":
		return forCoreDNS
	}
	return forControlPlane
}

func byUrgency(a, b part) int { return cmp.Compare(a.urgency, b.urgency) }

// Files lists the programs of an architecture; none if the image lacks it.
func (i *Image) Files(arch string) []File {
	var files []File
	for _, p := range i.parts[arch] {
		if p.file != nil {
			files = append(files, *p.file)
		}
	}
	return files
}

// Rootfs finds an architecture's file of that component.
func (i *Image) Rootfs(arch string) (File, bool) {
	return lists.Find(i.Files(arch), func(f File) bool { return f.Component == Rootfs })
}

// Contents gives what the image holds for these architectures, to make another from.
func (i *Image) Contents(architectures []string) Contents {
	c := NewContents(i.Versions)
	c.Product = i.Product
	for _, arch := range architectures {
		c.Files[arch], c.Containers[arch] = i.Files(arch), i.Containers(arch, plan.Master)
	}
	return c
}

// Containers lists the container images that a role runs, most urgent first.
// Masters get all; workers get pause, kube-proxy, CoreDNS and the extras.
func (i *Image) Containers(arch string, role plan.Role) []Container {
	var containers []Container
	for _, p := range i.partsFor(arch, role) {
		if p.container != nil {
			c := *p.container
			c.Blobs = slices.Clone(c.Blobs)
			containers = append(containers, c)
		}
	}
	return containers
}

// BlobsFor lists the layers that a role needs, each once, most urgent first.
func (i *Image) BlobsFor(arch string, role plan.Role) []Blob {
	return distinctBlobs(i.partsFor(arch, role))
}

// Blobs lists the layers of every architecture, each once, most urgent first, in a stable order.
func (i *Image) Blobs() []Blob {
	var all []part
	for _, arch := range i.Architectures {
		all = append(all, i.parts[arch]...)
	}
	slices.SortStableFunc(all, byUrgency)
	return distinctBlobs(all)
}

// Size is the sum of the sizes of Blobs.
func (i *Image) Size() int64 {
	var size int64
	for _, b := range i.Blobs() {
		size += b.Size
	}
	return size
}

func (i *Image) partsFor(arch string, role plan.Role) []part {
	return lists.Filter(i.parts[arch], func(p part) bool { return slices.Contains(p.roles, role) })
}

func distinctBlobs(parts []part) []Blob {
	var blobs []Blob
	seen := map[Digest]bool{}
	for _, p := range parts {
		for _, b := range p.blobs {
			if !seen[b.Digest] {
				seen[b.Digest] = true
				blobs = append(blobs, b)
			}
		}
	}
	return blobs
}
