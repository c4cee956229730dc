// Package images finds the cluster image that a Clusterfile names.
package images

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

// archiveName is the name in the store of the archive that a Clusterfile last named.
const archiveName = "archive:latest"

// Finder looks in the store, and then wherever a name points.
type Finder struct {
	Store *Store
	// Dir is where the path of an archive resolves.
	Dir      string
	Progress func(string)
}

// IsArchive reports whether a Clusterfile's image is a path.
func IsArchive(reference string) bool {
	return filepath.IsAbs(reference) || strings.HasPrefix(reference, ".") || strings.HasSuffix(reference, ".tar")
}

// Peek gives the digest of the image that Local would, and copies nothing.
func (f Finder) Peek(reference string) (image.Digest, error) {
	if !IsArchive(reference) {
		img, err := f.Store.Resolve(reference)
		if err != nil {
			return "", err
		}
		return img.Digest, nil
	}
	archive, err := f.open(reference)
	if err != nil {
		return "", err
	}
	return archive.Digest, archive.Close()
}

// Local uses no network. Its error matches image.ErrNotFound for a name that the store lacks.
func (f Finder) Local(ctx context.Context, reference string) (*image.Image, error) {
	if !IsArchive(reference) {
		return f.Store.Resolve(reference)
	}
	archive, err := f.open(reference)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	img, err := archive.Load(ctx, f.Store.Store)
	if err != nil {
		return nil, err
	}
	return img, f.Store.Tag(archiveName, img.Digest)
}

func (f Finder) open(path string) (*source.Archive, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.Dir, path)
	}
	return source.OpenArchive(path)
}

// Obtain is Local, but builds or pulls what is missing. A build is for the given architectures only.
func (f Finder) Obtain(ctx context.Context, reference string, architectures []string) (*image.Image, error) {
	img, err := f.Local(ctx, reference)
	if !errors.Is(err, image.ErrNotFound) || IsArchive(reference) {
		return img, err
	}
	name, _, _ := strings.Cut(reference, ":")
	switch version, upstream := source.UpstreamVersion(reference); {
	case upstream:
		f.Progress("building " + reference + ", which is not in the local store")
		options := source.BuildOptions{Kubernetes: version, Architectures: architectures, Access: AccessFromEnv(), Progress: f.Progress}
		if err = MirrorsFromEnv().Configure(&options); err == nil {
			img, err = source.Build(ctx, f.Store.Store, options)
		}
	case name == "kubernetes" && !strings.Contains(reference, "/"):
		// Docker Hub has no such image, and would only ask for a login.
		err = errors.New("to have it built, write a v and all three numbers, as in kubernetes:v1.34.3")
	default:
		f.Progress("pulling " + reference + ", which is not in the local store")
		img, err = source.Pull(ctx, f.Store.Store, reference, AccessFromEnv(), f.Progress)
	}
	if err != nil {
		return nil, fmt.Errorf("the image %s is not in the local store, and cannot be fetched: %w\n"+
			"`sealer-seed images` lists the store, and `sealer-seed build` makes an image", reference, err)
	}
	return img, f.Store.Tag(reference, img.Digest)
}
