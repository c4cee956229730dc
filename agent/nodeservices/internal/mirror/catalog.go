package mirror

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// catalog is what may be served. The agent writes the store meanwhile, so only
// whole blobs are looked at: the store's chunk methods may repair files.
type catalog struct {
	store      *image.Store
	containers []container
}

type container struct {
	image.Container
	repository
	tag string
}

// repository is a name without its tag. A request may leave the registry out.
type repository struct{ registry, path string }

type content struct {
	digest    image.Digest
	mediaType string
}

func loadCatalog(dir string, d image.Digest, arch string) (*catalog, error) {
	// Opening would create the store, which is the agent's to do and to undo.
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, image.ErrNotFound
	}
	store, err := image.Open(dir)
	if err != nil {
		return nil, err
	}
	img, err := store.Image(d)
	if err != nil {
		return nil, err
	}
	c := &catalog{store: store}
	// A master's containers include every other role's.
	for _, each := range img.Containers(arch, plan.Master) {
		name, _, _ := strings.Cut(each.Reference, "@")
		registry, rest, _ := strings.Cut(name, "/")
		path, tag, _ := strings.Cut(rest, ":")
		c.containers = append(c.containers, container{Container: each, repository: repository{registry, path}, tag: tag})
	}
	return c, nil
}

// in lets sealer's registry stand for any other, both ways, as its own Docker did.
func (c container) in(r repository) bool {
	if c.registry == plan.SeaHub || r.registry == plan.SeaHub {
		return image.PathInHub("/"+c.path) == image.PathInHub("/"+r.path)
	}
	return c.path == r.path && (r.registry == "" || r.registry == c.registry)
}

// manifest finds a container by its tag, or by the digest of its manifest or its index. One that lacks a blob is not
// offered, so that a pull goes elsewhere from the start.
func (c *catalog) manifest(r repository, reference string) (content, bool) {
	for _, each := range c.containers {
		found, named := each.named(reference)
		if named && each.in(r) && !slices.ContainsFunc(each.Blobs, c.lacks) {
			return found, true
		}
	}
	return content{}, false
}

// named gives the manifest for a tag, so that no client asks for a platform that is not here.
func (c container) named(reference string) (content, bool) {
	switch reference {
	case c.tag, string(c.Manifest):
		return content{digest: c.Manifest, mediaType: c.MediaType}, true
	case string(c.Index()):
		return content{digest: c.Index(), mediaType: c.IndexMediaType}, true
	}
	return content{}, false
}

func (c *catalog) blob(r repository, digest string) (content, bool) {
	for _, each := range c.containers {
		if each.in(r) && slices.ContainsFunc(each.Blobs, func(b image.Blob) bool { return string(b.Digest) == digest }) {
			return content{digest: image.Digest(digest), mediaType: "application/octet-stream"}, true
		}
	}
	return content{}, false
}

func (c *catalog) lacks(b image.Blob) bool {
	f, err := c.store.OpenBlob(b.Digest)
	if err != nil {
		return true
	}
	defer f.Close()
	info, err := f.Stat()
	return err != nil || info.Size() != b.Size
}
