package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

func (a *app) saveCommand() *cobra.Command {
	var path, since string
	cmd := a.storeCommand(
		"save IMAGE",
		"Write a cluster image to one archive file",
		func(ctx context.Context, store *images.Store, args []string) error {
			if path == "" || path == "-" {
				return errArchiveToStdout
			}
			saved, err := find(store, args[0])
			if err != nil {
				return err
			}
			var old image.Entry
			if since != "" {
				if old, err = find(store, since); err != nil {
					return fmt.Errorf("--since: %w", err)
				}
			}
			size, err := source.Save(ctx, store.Store, saved, old, path)
			if err != nil {
				return err
			}
			return a.printf("%s %s (%.1f MiB)", path, saved.Image.Digest, float64(size)/(1<<20))
		},
	)
	cmd.Flags().StringVarP(&path, "output", "o", "", "the archive to write")
	cmd.Flags().StringVar(&since, "since", "", "an image that the other side has; its layers are left out")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (a *app) loadCommand() *cobra.Command {
	var path, tag string
	cmd := a.storeCommand(
		"load",
		"Verify an archive, and copy its image into the local store",
		func(ctx context.Context, store *images.Store, _ []string) (err error) {
			if tag != "" {
				if tag, err = parseName(tag); err != nil {
					return err
				}
			}
			img, names, err := images.Finder{Store: store, Progress: a.note}.Load(ctx, path, nil)
			if tag != "" {
				names = []string{tag}
			}
			if err == nil && len(names) == 0 {
				return badinput.Errorf("%s does not name its image; give it a name with -t", path)
			}
			for i := 0; err == nil && i < len(names); i++ {
				err = a.name(store, img, names[i])
			}
			return err
		},
	)
	cmd.Flags().StringVarP(&path, "input", "i", "", "the archive to read")
	cmd.Flags().StringVarP(&tag, "tag", "t", "", "the image's name (default the one that it was saved under)")
	cobra.CheckErr(cmd.MarkFlagRequired("input"))
	return cmd
}
