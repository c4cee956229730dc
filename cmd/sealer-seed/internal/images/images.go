// Package images finds the cluster image that a Clusterfile names.
package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

// OpenStore opens the local store under the seed's home.
func OpenStore(home string) (*image.Store, error) { return image.Open(filepath.Join(home, "store")) }

// Mirrors are where a build downloads from, in place of upstream.
type Mirrors struct {
	Kubernetes, GitHub string
	// Registries holds HOST=MIRROR pairs.
	Registries []string
}

// MirrorsFromEnv reads the variables that stand for the flags of `build`.
func MirrorsFromEnv() Mirrors {
	return Mirrors{
		Kubernetes: os.Getenv("SEALER_KUBERNETES_MIRROR"),
		GitHub:     os.Getenv("SEALER_GITHUB_MIRROR"),
		Registries: strings.FieldsFunc(os.Getenv("SEALER_REGISTRY_MIRRORS"), func(r rune) bool { return r == ',' || r == ' ' }),
	}
}

// Configure points a build at the mirrors.
func (m Mirrors) Configure(o *source.BuildOptions) error {
	o.KubernetesMirror, o.GitHubMirror, o.RegistryMirrors = m.Kubernetes, m.GitHub, map[string]string{}
	for _, pair := range m.Registries {
		registry, mirror, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("a registry mirror is written HOST=MIRROR, as in registry.k8s.io=mirror.example.com/k8s")
		}
		o.RegistryMirrors[registry] = mirror
	}
	return nil
}

// Finder looks in the store, and then wherever a name points.
type Finder struct {
	Store *image.Store
	// Dir is where the path of an archive resolves.
	Dir      string
	Progress func(string)
}

// IsArchive reports whether a Clusterfile's image is a path.
func IsArchive(reference string) bool {
	return filepath.IsAbs(reference) || strings.HasPrefix(reference, ".") || strings.HasSuffix(reference, ".tar")
}

// Local uses no network. Its error matches image.ErrNotFound for a name that the store lacks.
func (f Finder) Local(ctx context.Context, reference string) (*image.Image, error) {
	if !IsArchive(reference) {
		return f.Store.Resolve(reference)
	}
	if !filepath.IsAbs(reference) {
		reference = filepath.Join(f.Dir, reference)
	}
	return source.LoadArchive(ctx, f.Store, reference)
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
		options := source.BuildOptions{Kubernetes: version, Architectures: architectures, Progress: f.Progress}
		if err = MirrorsFromEnv().Configure(&options); err == nil {
			img, err = source.Build(ctx, f.Store, options)
		}
	case name == "kubernetes" && !strings.Contains(reference, "/"):
		// Docker Hub has no such image, and would only ask for a login.
		err = errors.New("to have it built, write a v and all three numbers, as in kubernetes:v1.34.3")
	default:
		f.Progress("pulling " + reference + ", which is not in the local store")
		img, err = source.Pull(ctx, f.Store, reference, f.Progress)
	}
	if err != nil {
		return nil, fmt.Errorf("the image %s is not in the local store, and cannot be fetched: %w\n"+
			"`sealer-seed images` lists the store, and `sealer-seed build` makes an image", reference, err)
	}
	return img, f.Store.Tag(reference, img.Digest)
}
