package cli

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/product"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

type kubefileFlags struct {
	path     string
	args     []string
	allowRun bool
}

func (a *app) buildKubefile(
	ctx context.Context,
	store *images.Store,
	flags kubefileFlags,
	fetch source.BuildOptions,
	args []string,
	tag string,
) error {
	o := product.Options{
		BuildOptions: fetch,
		Context:      cmp.Or(append(args, filepath.Dir(flags.path))...),
		AllowRun:     flags.allowRun,
		Output:       a.stderr,
	}
	path := cmp.Or(flags.path, filepath.Join(o.Context, "Kubefile"))
	var data []byte
	err := a.readAndUse(ctx, path, func(read []byte) error {
		data = read
		return nil
	})
	if err != nil {
		return badinput.Errorf("%w, or give a version with --kubernetes", err)
	}
	instructions, err := kubefile.Parse(labelOf(path), data)
	var warnings []string
	if err == nil {
		o.Args, warnings, err = kubefile.BuildArgs(instructions, flags.args)
	}
	for _, warning := range warnings {
		a.note("warning: " + warning)
	}
	if err == nil {
		_, fetch.Architectures, err = product.Check(instructions, o)
	}
	if err != nil {
		return badinput.Wrap(err)
	}
	if tag == "" {
		return badinput.Errorf("name the image with -t")
	}
	if tag, err = parseName(tag); err != nil {
		return err
	}
	// The base may be stored under its own name, so it gets nothing of this build's.
	fetch.ExtraImages, fetch.Charts = nil, nil
	finder := images.Finder{Store: store, Dir: o.Context, Fetch: &fetch, Progress: a.note}
	o.Base = func(ctx context.Context, reference string) (*image.Image, error) {
		return finder.Obtain(ctx, reference, fetch.Architectures)
	}
	img, err := product.Build(ctx, store.Store, instructions, o)
	if err != nil {
		return err
	}
	if img.AppsAlone() {
		a.note("the image has apps and no Kubernetes; `sealer-seed merge BASE " + tag + " -t NAME` makes one that a cluster can run")
	}
	return a.name(store, img, tag)
}
