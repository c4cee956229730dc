package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// embeddedRegistry is where sealer's images have the storage of a registry.
const embeddedRegistry = "registry/docker/registry/v2"

var (
	tagLink = regexp.MustCompile(`^` + embeddedRegistry + `/repositories/(.+)/_manifests/tags/([^/]+)/current/link$`)
	// ownImage matches Kubernetes' own container images under any of the paths that sealer gave them.
	ownImage = regexp.MustCompile(
		`^(?:library/|google_containers/|coredns/)?(kube-apiserver|kube-controller-manager|kube-scheduler|kube-proxy|etcd|coredns|pause)$`,
	)
	podNetwork = regexp.MustCompile(`(^|/)(calico/node|tigera/operator|flannel|cilium|kube-ovn|hybridnet)$`)
)

// takeRegistry gives Kubernetes' container images their usual names, and takes its versions from their tags.
func takeRegistry(store *image.Store, files fs.FS, arch string, appsAlone bool, contents *image.Contents, note func(string)) error {
	tags := map[string]string{}
	err := fs.WalkDir(files, embeddedRegistry+"/repositories", func(name string, _ fs.DirEntry, err error) error {
		match := tagLink.FindStringSubmatch(name)
		if err != nil || match == nil {
			return err
		}
		repository, tag := match[1], match[2]
		link, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		c, manifest, err := takeContainer(store, files, image.Digest(bytes.TrimSpace(link)), arch)
		c.Reference, c.Extra = plan.SeaHub+"/"+repository+":"+tag, true
		own := ownImage.FindStringSubmatch(repository)
		if appsAlone {
			own = nil
		}
		if err != nil && own == nil && !errors.Is(err, image.ErrCorrupt) {
			note(fmt.Sprintf("warning: %s is left out: %v", c.Reference, err))
			return nil
		}
		if err == nil && own != nil && tags[own[1]] == "" {
			tags[own[1]] = tag
			c.Reference, c.Extra = "registry.k8s.io/"+strings.Replace(own[1], "coredns", "coredns/coredns", 1)+":"+tag, false
			c, err = repack(store, c, manifest, arch)
		}
		if err != nil {
			return fmt.Errorf("its container image %s:%s: %w", repository, tag, err)
		}
		contents.Containers[arch] = append(contents.Containers[arch], c)
		contents.Product.Network = contents.Product.Network || podNetwork.MatchString(repository)
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if appsAlone {
		return nil
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "etcd", "coredns", "pause"} {
		if tags[name] == "" || (strings.HasPrefix(name, "kube-") && tags[name] != tags["kube-apiserver"]) {
			return errors.Join(fmt.Errorf("its registry has no %s for its Kubernetes", name), err)
		}
	}
	contents.Versions = image.Versions{
		Kubernetes: tags["kube-apiserver"], EtcdTag: tags["etcd"], CoreDNSTag: tags["coredns"], PauseTag: tags["pause"],
	}
	return err
}

func takeContainer(store *image.Store, files fs.FS, d image.Digest, arch string) (c image.Container, _ *v1.Manifest, _ error) {
	take := func(d image.Digest) (image.Blob, error) {
		if err := d.Validate(); err != nil {
			return image.Blob{}, err
		}
		hex := strings.TrimPrefix(string(d), "sha256:")
		file, err := files.Open(path.Join(embeddedRegistry, "blobs/sha256", hex[:2], hex, "data"))
		if err != nil {
			return image.Blob{}, fmt.Errorf("the blob %s is missing", d)
		}
		defer file.Close()
		return store.PutBlob(d, file)
	}
	blob, err := take(d)
	if err != nil {
		return c, nil, err
	}
	raw, err := store.ReadMetadata(d)
	var manifest struct {
		v1.Manifest
		Manifests []json.RawMessage
	}
	if err = cmp.Or(err, json.Unmarshal(raw, &manifest)); err != nil {
		return c, nil, err
	}
	if len(manifest.Manifests) > 0 {
		chosen, err := platformIn(raw, arch)
		if err != nil {
			return c, nil, err
		}
		return takeContainer(store, files, image.Digest(chosen.Digest.String()), arch)
	}
	c = image.Container{Manifest: d, MediaType: cmp.Or(string(manifest.MediaType), oci.MediaTypeImageManifest), Blobs: []image.Blob{blob}}
	for _, part := range append([]v1.Descriptor{manifest.Config}, manifest.Layers...) {
		if blob, err = take(image.Digest(part.Digest.String())); err != nil {
			return c, nil, err
		}
		c.Blobs = append(c.Blobs, blob)
	}
	return c, &manifest.Manifest, nil
}
