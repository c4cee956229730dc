package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/seeding"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

func localStore() (*image.Store, error) {
	dir, err := home()
	if err != nil {
		return nil, err
	}
	return images.OpenStore(dir)
}

func (a *app) buildCommand() *cobra.Command {
	options := source.BuildOptions{Progress: progress.New(a.stderr).Note}
	var mirrors images.Mirrors
	var tag string
	cmd := a.command("build", "Assemble a cluster image from upstream's releases", func(ctx context.Context) error {
		// The environment is not the flags' default, since --help would print its credentials.
		env := images.MirrorsFromEnv()
		mirrors = images.Mirrors{
			Kubernetes: cmp.Or(mirrors.Kubernetes, env.Kubernetes), GitHub: cmp.Or(mirrors.GitHub, env.GitHub),
			Registries: append(env.Registries, mirrors.Registries...),
		}
		if err := mirrors.Configure(&options); err != nil {
			return seeding.InputError{Err: err}
		}
		required, err := source.Requirements(options)
		if err == nil {
			tag, err = image.ParseReference(cmp.Or(tag, "kubernetes:"+required.Kubernetes))
		}
		if err != nil {
			return seeding.InputError{Err: err}
		}
		store, err := localStore()
		if err != nil {
			return err
		}
		img, err := source.Build(ctx, store, options)
		if err != nil {
			return err
		}
		if err := store.Tag(tag, img.Digest); err != nil {
			return err
		}
		_, err = fmt.Fprintln(a.stdout, tag, img.Digest)
		return err
	})
	flags := cmd.Flags()
	flags.StringVar(&options.Kubernetes, "kubernetes", "", "the full version, such as v1.34.3")
	flags.StringVarP(&tag, "tag", "t", "", "the image's name (default kubernetes:VERSION)")
	flags.StringSliceVar(&options.Architectures, "arch", []string{"amd64", "arm64"}, "the architectures")
	flags.StringVar(&mirrors.Kubernetes, "kubernetes-mirror", "", "a URL that stands for https://dl.k8s.io ($SEALER_KUBERNETES_MIRROR)")
	flags.StringVar(&mirrors.GitHub, "github-mirror", "", "a URL that stands for https://github.com ($SEALER_GITHUB_MIRROR)")
	flags.StringArrayVar(&mirrors.Registries, "registry-mirror", nil, "HOST=MIRROR; may be repeated ($SEALER_REGISTRY_MIRRORS)")
	flags.StringVar(&options.ContainerdVersion, "containerd-version", "", "in place of the default for this Kubernetes")
	flags.StringVar(&options.RuncVersion, "runc-version", "", "in place of the default")
	flags.StringVar(&options.CNIVersion, "cni-version", "", "in place of the default")
	flags.StringArrayVar(&options.ExtraImages, "extra-image", nil, "a container image for every host; may be repeated")
	cobra.CheckErr(cmd.MarkFlagRequired("kubernetes"))
	return cmd
}

type listedImage struct {
	Name          string       `json:"name"`
	Digest        image.Digest `json:"digest"`
	Kubernetes    string       `json:"kubernetes"`
	Architectures []string     `json:"architectures"`
	Size          int64        `json:"size"`
}

func (a *app) imagesCommand() *cobra.Command {
	var format outputFormat
	cmd := a.command("images", "List the cluster images in the local store", func(context.Context) error {
		store, err := localStore()
		if err != nil {
			return err
		}
		entries, err := store.List()
		if err != nil {
			return err
		}
		listed := []listedImage{}
		for _, e := range entries {
			listed = append(listed, listedImage{e.Reference, e.Image.Digest, e.Image.Kubernetes, e.Image.Architectures, e.Image.Size()})
		}
		if format.json {
			return a.printJSON(listed)
		}
		w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "NAME\tKUBERNETES\tARCHITECTURES\tSIZE\tDIGEST")
		for _, i := range listed {
			fmt.Fprintf(w, "%s\t%s\t%s\t%d MiB\t%.19s\n", i.Name, i.Kubernetes, strings.Join(i.Architectures, ","), i.Size>>20, i.Digest)
		}
		return w.Flush()
	})
	format.addTo(cmd)
	return cmd
}
