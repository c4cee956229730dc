// Package imagetest makes small cluster images for tests.
package imagetest

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
)

// New adds a valid, untagged image of about 3 MiB to store: Kubernetes v1.34.3
// for amd64 and arm64, with docker.io/library/busybox:lab as an extra. Programs
// are random bytes. On amd64 the kubelet, containerd and etcd layers have
// several chunks. The same seed gives the same digest.
func New(tb testing.TB, store *image.Store, seed uint64) *image.Image {
	tb.Helper()
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	m := maker{tb: tb, store: store, random: rand.NewChaCha8(key)}
	contents := image.NewContents(image.Versions{Kubernetes: "v1.34.3", EtcdTag: "3.6.5-0", CoreDNSTag: "v1.12.1", PauseTag: "3.10.1"})
	for _, arch := range []string{"amd64", "arm64"} {
		base := m.layer("base", smallSize)
		for _, p := range programs {
			for _, name := range p.names {
				f, err := store.PutFile(name, p.component, bytes.NewReader(m.bytes(sizeOf(arch, name))))
				m.check(err)
				contents.Files[arch] = append(contents.Files[arch], f)
			}
		}
		for _, ref := range references {
			c := m.container(ref, arch, base, m.layer("program", sizeOf(arch, ref)))
			contents.Containers[arch] = append(contents.Containers[arch], c)
		}
	}
	img, err := store.Assemble(contents)
	m.check(err)
	return img
}

// WithIndex gives an image of New's again, with an index for its extra container image.
func WithIndex(tb testing.TB, store *image.Store, img *image.Image) (_ *image.Image, index image.Digest) {
	tb.Helper()
	m, contents := maker{tb: tb, store: store}, img.Contents(img.Architectures)
	list := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex}
	var extras []*image.Container
	for _, arch := range img.Architectures {
		extra := &contents.Containers[arch][len(references)-1]
		entry := describe(extra.MediaType, extra.Blobs[0])
		entry.Platform = &oci.Platform{OS: "linux", Architecture: arch}
		list.Manifests, extras = append(list.Manifests, entry), append(extras, extra)
	}
	blob := m.putJSON(list)
	for _, extra := range extras {
		extra.Blobs, extra.IndexMediaType = append(extra.Blobs, blob), list.MediaType
	}
	img, err := store.Assemble(contents)
	m.check(err)
	return img, blob.Digest
}

const (
	smallSize = 4 << 10
	etcd      = "registry.k8s.io/etcd:3.6.5-0"
	busybox   = "docker.io/library/busybox:lab"
)

var programs = []struct {
	component image.Component
	names     []string
}{
	{image.Kubernetes, []string{"kubeadm", "kubelet", "kubectl"}},
	{image.Runtime, []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc"}},
	{image.CNI, []string{"bridge", "host-local", "portmap", "loopback"}},
}

var references = []string{
	"registry.k8s.io/pause:3.10.1",
	etcd,
	"registry.k8s.io/kube-apiserver:v1.34.3",
	"registry.k8s.io/kube-controller-manager:v1.34.3",
	"registry.k8s.io/kube-scheduler:v1.34.3",
	"registry.k8s.io/kube-proxy:v1.34.3",
	"registry.k8s.io/coredns/coredns:v1.12.1",
	busybox,
}

var largeSizes = map[string]int{"kubelet": image.ChunkSize * 5 / 2, "containerd": image.ChunkSize * 3 / 2, etcd: image.ChunkSize * 7 / 4}

func sizeOf(arch, name string) int {
	if size, ok := largeSizes[name]; ok && arch == "amd64" {
		return size
	}
	return smallSize
}

type maker struct {
	tb     testing.TB
	store  *image.Store
	random *rand.ChaCha8
}

func (m maker) check(err error) {
	m.tb.Helper()
	if err != nil {
		m.tb.Fatalf("make a test image: %v", err)
	}
}

func (m maker) bytes(size int) []byte {
	data := make([]byte, size)
	_, err := m.random.Read(data)
	m.check(err)
	return data
}

func (m maker) put(data []byte) image.Blob {
	b, err := m.store.PutBlob(image.DigestOf(data), bytes.NewReader(data))
	m.check(err)
	return b
}

func (m maker) putJSON(v any) image.Blob {
	data, err := json.Marshal(v)
	m.check(err)
	return m.put(data)
}

// layer is an uncompressed tar of one file, so its digest is also its diff ID.
func (m maker) layer(name string, size int) image.Blob {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	m.check(w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(size)}))
	_, err := w.Write(m.bytes(size))
	m.check(err)
	m.check(w.Close())
	return m.put(archive.Bytes())
}

func (m maker) container(ref, arch string, layers ...image.Blob) image.Container {
	config := oci.Image{Platform: oci.Platform{OS: "linux", Architecture: arch}, RootFS: oci.RootFS{Type: "layers"}}
	manifest := oci.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest}
	for _, layer := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, digest.Digest(layer.Digest))
		manifest.Layers = append(manifest.Layers, describe(oci.MediaTypeImageLayer, layer))
	}
	configBlob := m.putJSON(config)
	manifest.Config = describe(oci.MediaTypeImageConfig, configBlob)
	manifestBlob := m.putJSON(manifest)
	return image.Container{
		Reference: ref,
		Manifest:  manifestBlob.Digest,
		MediaType: oci.MediaTypeImageManifest,
		Blobs:     append([]image.Blob{manifestBlob, configBlob}, layers...),
		Extra:     ref == busybox,
	}
}

func describe(mediaType string, b image.Blob) oci.Descriptor {
	return oci.Descriptor{MediaType: mediaType, Digest: digest.Digest(b.Digest), Size: b.Size}
}
