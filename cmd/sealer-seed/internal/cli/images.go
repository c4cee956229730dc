package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
)

// storeCommand is a command that works on the local store. It takes an argument for each word of use after the first.
func (a *app) storeCommand(use, short string, run func(ctx context.Context, store *images.Store, args []string) error) *cobra.Command {
	cmd := a.command(use, short, func(ctx context.Context) error {
		dir, err := home()
		if err != nil {
			return err
		}
		store, err := images.OpenStore(dir, a.note)
		if err != nil {
			return err
		}
		defer store.Close()
		return run(ctx, store, a.running.Flags().Args())
	})
	cmd.Args = cobra.ExactArgs(strings.Count(use, " "))
	return cmd
}

// find resolves an argument. The entry has no Reference if the argument is a digest.
func find(store *images.Store, argument string) (entry image.Entry, err error) {
	if image.Digest(argument).Validate() != nil {
		if entry.Reference, err = parseName(argument); err != nil {
			return entry, err
		}
	}
	entry.Image, err = store.Resolve(argument)
	return entry, withListHint(err)
}

func withListHint(err error) error {
	if errors.Is(err, image.ErrNotFound) {
		return fmt.Errorf("%w; `sealer-seed images` lists what is there", err)
	}
	return err
}

func parseName(argument string) (string, error) {
	name, err := image.ParseReference(argument)
	return name, badinput.Wrap(err)
}

// name tags an image, and prints that as the command's result.
func (a *app) name(store *images.Store, img *image.Image, name string) error {
	if err := store.Tag(name, img.Digest); err != nil {
		return err
	}
	return a.printf("%s %s", name, img.Digest)
}

func (a *app) tagCommand() *cobra.Command {
	return a.storeCommand(
		"tag IMAGE NAME",
		"Give a cluster image another name",
		func(_ context.Context, store *images.Store, args []string) error {
			name, err := parseName(args[1])
			if err != nil {
				return err
			}
			found, err := find(store, args[0])
			if err != nil {
				return err
			}
			return a.name(store, found.Image, name)
		},
	)
}

func (a *app) rmiCommand() *cobra.Command {
	cmd := a.storeCommand(
		"rmi NAME...",
		"Remove names, and the layers that no other name needs",
		func(_ context.Context, store *images.Store, args []string) (err error) {
			names := make([]string, len(args))
			for i, argument := range args {
				if names[i], err = parseName(argument); err != nil {
					return err
				}
			}
			if err := store.Untag(names...); err != nil {
				return withListHint(err)
			}
			return a.printf("removed %s", strings.Join(names, ", "))
		},
	)
	cmd.Args = cobra.MinimumNArgs(1)
	return cmd
}

type listedImage struct {
	Name          string       `json:"name"`
	Digest        image.Digest `json:"digest"`
	Kubernetes    string       `json:"kubernetes"`
	Architectures []string     `json:"architectures"`
	Size          int64        `json:"size"`
}

func listed(e image.Entry) listedImage {
	return listedImage{e.Reference, e.Image.Digest, e.Image.Kubernetes, e.Image.Architectures, e.Image.Size()}
}

func (a *app) imagesCommand() *cobra.Command {
	var format outputFormat
	cmd := a.storeCommand(
		"images",
		"List the cluster images in the local store",
		func(_ context.Context, store *images.Store, _ []string) error {
			entries, err := store.List()
			if err != nil {
				return err
			}
			all := []listedImage{}
			for _, e := range entries {
				all = append(all, listed(e))
			}
			if format == asJSON {
				return a.printJSON(all)
			}
			w := a.table("NAME\tKUBERNETES\tARCHITECTURES\tSIZE\tDIGEST")
			for _, i := range all {
				fmt.Fprintf(w, "%s\t%s\t%s\t%d MiB\t%.19s\n", i.Name, i.Kubernetes, strings.Join(i.Architectures, ","), i.Size>>20, i.Digest)
			}
			return w.Flush()
		},
	)
	format.addTo(cmd)
	return cmd
}
