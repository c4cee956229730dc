package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

// accessFlags say how a registry is reached.
type accessFlags struct {
	caFile    string
	plainHTTP bool
}

func (f *accessFlags) addCAFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.caFile, "ca-file", "", "a PEM file of CAs to trust beside the system's ($SEALER_CA_FILE)")
}

func (f *accessFlags) addTo(cmd *cobra.Command) {
	f.addCAFile(cmd)
	cmd.Flags().BoolVar(&f.plainHTTP, "plain-http", false, "allow the registry without TLS ($SEALER_PLAIN_HTTP lists such registries)")
}

// resolve lays the flags over the environment. --plain-http applies to the given registries.
func (f *accessFlags) resolve(registries ...string) (source.Access, error) {
	if !f.plainHTTP {
		registries = nil
	}
	access, err := images.Access(f.caFile, registries...)
	return access, badinput.Wrap(err)
}

// registryCommand is a command whose one argument is an image's name in a registry.
func (a *app) registryCommand(
	use, short string,
	run func(ctx context.Context, store *images.Store, name string, access source.Access) error,
) *cobra.Command {
	var flags accessFlags
	cmd := a.storeCommand(use, short, func(ctx context.Context, store *images.Store, args []string) error {
		name, err := parseName(args[0])
		if err != nil {
			return err
		}
		registry, err := source.RegistryOf(name)
		if err != nil {
			return badinput.Wrap(err)
		}
		access, err := flags.resolve(registry)
		if err != nil {
			return err
		}
		return run(ctx, store, name, access)
	})
	flags.addTo(cmd)
	return cmd
}

func (a *app) pullCommand() *cobra.Command {
	return a.registryCommand(
		"pull NAME",
		"Copy a cluster image from its registry",
		func(ctx context.Context, store *images.Store, name string, access source.Access) error {
			fetch := source.BuildOptions{Access: access}
			if err := images.AddMirrors(&fetch); err != nil {
				return badinput.Wrap(err)
			}
			img, err := images.Finder{Store: store, Fetch: &fetch, Progress: a.note}.Pull(ctx, name, nil)
			if err != nil {
				return err
			}
			return a.name(store, img, name)
		},
	)
}

func (a *app) pushCommand() *cobra.Command {
	return a.registryCommand(
		"push NAME",
		"Copy a cluster image to the registry in its name",
		func(ctx context.Context, store *images.Store, name string, access source.Access) error {
			if !strings.Contains(name, "/") {
				return badinput.Errorf("%s names no registry; first run `sealer-seed tag %[1]s registry.example.com/%[1]s`", name)
			}
			found, err := find(store, name)
			if err != nil {
				return err
			}
			if err = source.Push(ctx, store.Store, found.Image, name, access, a.note); err != nil {
				return err
			}
			return a.printf("%s %s", name, found.Image.Digest)
		},
	)
}
