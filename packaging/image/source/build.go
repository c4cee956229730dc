package source

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/sealer-seed/sealer/packaging/image"
)

// Build assembles a cluster image from upstream's releases and registries, or
// their mirrors, verifying every checksum. It does not tag the image.
func Build(ctx context.Context, store *image.Store, o BuildOptions) (*image.Image, error) {
	return Complete(ctx, store, image.Contents{}, o)
}

type builder struct {
	store       *image.Store
	required    Required
	access      Access
	progress    *reporter
	blobFetches singleflight.Group
	// systemImages are Kubernetes' own container images, if this build is to add them.
	systemImages   []string
	saveFromEngine func(ctx context.Context, name string, w io.Writer) error
}

// Complete is Build for an image that has these contents already. It fetches only the programs and container
// images that they lack, and Helm if o asks for it. It may change the contents' maps.
func Complete(ctx context.Context, store *image.Store, contents image.Contents, o BuildOptions) (*image.Image, error) {
	o.Kubernetes = cmp.Or(contents.Kubernetes, o.Kubernetes)
	r, err := Requirements(o)
	if err != nil {
		return nil, err
	}
	b := &builder{store: store, required: r, access: o.Access, progress: &reporter{callback: o.Progress}, saveFromEngine: o.SaveFromEngine}
	if contents.Kubernetes == "" && !o.appsAlone {
		b.systemImages = r.Containers
		contents = image.NewContents(r.Versions)
	}
	if err := b.addLocalImages(ctx, contents); err != nil {
		return nil, err
	}
	files := maps.Clone(contents.Files)
	pulls := stillToPull(slices.Concat(b.systemImages, r.ExtraImages), contents.Containers[r.Architectures[0]])

	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, arch := range r.Architectures {
		for _, release := range releasesFor(r, arch) {
			if o.appsAlone || slices.ContainsFunc(files[arch], release.gives) {
				continue
			}
			goUnlessDone(ctx, group, func() error {
				files, err := b.fetchRelease(ctx, release)
				mu.Lock()
				defer mu.Unlock()
				contents.Files[arch] = append(contents.Files[arch], files...)
				return err
			})
		}
	}
	for _, ref := range pulls {
		goUnlessDone(ctx, group, func() error {
			containers, err := b.fetchContainer(ctx, ref)
			mu.Lock()
			defer mu.Unlock()
			for arch, c := range containers {
				contents.Containers[arch] = append(contents.Containers[arch], c)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for name, path := range r.Charts {
		chart, err := putChart(store, name, path)
		if err != nil {
			return nil, err
		}
		for _, arch := range r.Architectures {
			contents.Put(arch, chart)
		}
	}
	return store.Assemble(contents)
}

// goUnlessDone keeps queued work from starting, and announcing itself, after a failure.
func goUnlessDone(ctx context.Context, group *errgroup.Group, work func() error) {
	group.Go(func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return work()
	})
}
