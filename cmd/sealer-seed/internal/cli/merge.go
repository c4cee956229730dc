package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/product"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

func (a *app) mergeCommand() *cobra.Command {
	var tag string
	cmd := a.storeCommand(
		"merge BASE APPS...",
		"Add stored images of apps alone to a cluster image",
		func(ctx context.Context, store *images.Store, args []string) error {
			return a.merge(ctx, store, args[0], args[1:], tag)
		},
	)
	cmd.Flags().StringVarP(&tag, "tag", "t", "", "the new image's name")
	cmd.Args = cobra.MinimumNArgs(2)
	return cmd
}

func (a *app) merge(ctx context.Context, store *images.Store, reference string, names []string, tag string) error {
	if tag == "" {
		return badinput.Errorf("name the image with -t")
	}
	tag, err := parseName(tag)
	if err != nil {
		return err
	}
	apps := make([]image.Entry, len(names))
	for i, name := range names {
		if apps[i], err = find(store, name); err != nil {
			return err
		}
		// A cluster knows the commands that it has run by their image's name.
		if apps[i].Reference == "" {
			return badinput.Errorf("give %s by its name, not by its digest", name)
		}
	}
	access, err := images.Access("")
	if err != nil {
		return err
	}
	fetch := source.BuildOptions{Access: access, Progress: a.note}
	if err := images.AddMirrors(&fetch); err != nil {
		return badinput.Wrap(err)
	}
	finder := images.Finder{Store: store, Dir: ".", Fetch: &fetch, Progress: a.note}
	base, err := finder.Obtain(ctx, reference, apps[0].Image.Architectures)
	if err != nil {
		return err
	}
	img, err := product.Merge(ctx, store.Store, base, apps, fetch)
	if err != nil {
		return err
	}
	return a.name(store, img, tag)
}
