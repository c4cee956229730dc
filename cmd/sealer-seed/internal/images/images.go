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
	Dir string
	// Addons are the built-in ones that an image gets if it has to be built.
	Addons []string
	// WithMetricsServer adds that addon too, so that enabling it later needs no other image.
	WithMetricsServer bool
	// Fetch has the mirrors and the access to use. If it is nil, the environment gives them.
	Fetch    *source.BuildOptions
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
	archive, err := source.OpenArchive(f.path(reference))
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
	if img := f.Store.converted[f.path(reference)]; img != nil {
		return img, nil
	}
	img, _, err := f.loadUnconverted(ctx, reference)
	if err != nil {
		return nil, err
	}
	return img, f.Store.Tag(archiveName, img.Digest)
}

func (f Finder) path(archive string) string {
	if filepath.IsAbs(archive) {
		return archive
	}
	return filepath.Join(f.Dir, archive)
}

func (f Finder) options(architectures []string) (o source.BuildOptions, err error) {
	if f.Fetch != nil {
		o = *f.Fetch
	} else {
		o.Access, err = Access("")
		err = errors.Join(err, AddMirrors(&o))
	}
	o.Architectures, o.Addons, o.Progress = architectures, f.Addons, f.Progress
	return o, err
}

// Load copies an archive's image into the store, converts one of sealer's, and gives the names that it was saved under.
func (f Finder) Load(ctx context.Context, path string, architectures []string) (*image.Image, []string, error) {
	img, archive, err := f.loadUnconverted(ctx, path)
	if err == nil {
		return img, f.credibleNames(archive, img), nil
	}
	if !errors.Is(err, image.ErrNotClusterImage) {
		return nil, nil, err
	}
	var names []string
	options, err := f.options(architectures)
	if err == nil {
		img, names, err = source.LoadSealer(ctx, f.Store.Store, f.path(path), options)
	}
	f.Store.converted[f.path(path)] = img
	return img, names, err
}

// credibleNames checks what can be checked of names that have no checksum: kubernetes:vX.Y.Z must hold that version.
func (f Finder) credibleNames(archive *source.Archive, img *image.Image) (names []string) {
	for _, name := range archive.Names {
		version, upstream := source.UpstreamVersion(name)
		if !archive.NamesVerified && upstream && version != img.Kubernetes {
			f.Progress(fmt.Sprintf("warning: the name %s may be damaged, and is not used: the image holds Kubernetes %s", name, img.Kubernetes))
			continue
		}
		names = append(names, name)
	}
	return names
}

// loadUnconverted returns the archive closed.
func (f Finder) loadUnconverted(ctx context.Context, path string) (*image.Image, *source.Archive, error) {
	archive, err := source.OpenArchive(f.path(path))
	if err != nil {
		return nil, nil, err
	}
	defer archive.Close()
	img, err := archive.Load(ctx, f.Store.Store)
	return img, archive, err
}

// Pull copies an image from its registry, and converts one of sealer's.
func (f Finder) Pull(ctx context.Context, reference string, architectures []string) (*image.Image, error) {
	options, err := f.options(architectures)
	if err != nil {
		return nil, err
	}
	img, err := source.Pull(ctx, f.Store.Store, reference, options.Access, f.Progress)
	if errors.Is(err, image.ErrNotClusterImage) {
		return source.PullSealer(ctx, f.Store.Store, reference, options)
	}
	return img, err
}

// Obtain is Local, but builds, pulls or converts what is missing, and that for the given architectures only.
func (f Finder) Obtain(ctx context.Context, reference string, architectures []string) (*image.Image, error) {
	img, err := f.Local(ctx, reference)
	if IsArchive(reference) && errors.Is(err, image.ErrNotClusterImage) {
		if img, _, err = f.Load(ctx, reference, architectures); err != nil {
			return nil, err
		}
		return img, f.Store.Tag(archiveName, img.Digest)
	}
	if !errors.Is(err, image.ErrNotFound) || IsArchive(reference) {
		return img, err
	}
	name, _, _ := strings.Cut(reference, ":")
	switch version, upstream := source.UpstreamVersion(reference); {
	case upstream:
		f.Progress("building " + reference + ", which is not in the local store")
		var options source.BuildOptions
		if options, err = f.options(architectures); err == nil {
			options.Kubernetes = version
			img, err = f.build(ctx, options)
		}
	case name == "kubernetes" && !strings.Contains(reference, "/"):
		// Docker Hub has no such image, and would only ask for a login.
		err = errors.New(
			"to have it built, write a v and all three numbers, as in kubernetes:v1.37.2; for one of sealer's, write its registry too",
		)
	default:
		f.Progress("pulling " + reference + ", which is not in the local store")
		img, err = f.Pull(ctx, reference, architectures)
	}
	if err != nil {
		return nil, fmt.Errorf("the image %s is not in the local store, and cannot be fetched: %w\n"+
			"`sealer-seed images` lists the store, and `sealer-seed build` makes an image", reference, err)
	}
	return img, f.Store.Tag(reference, img.Digest)
}
