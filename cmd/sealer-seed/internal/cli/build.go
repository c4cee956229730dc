package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/seeding"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

func (a *app) buildCommand() *cobra.Command {
	options := source.BuildOptions{Progress: a.note}
	var mirrors images.Mirrors
	var access accessFlags
	var tag string
	cmd := a.storeCommand("build", "Assemble a cluster image from upstream's releases", func(ctx context.Context, store *images.Store, _ []string) error {
		// The environment is not the flags' default, since --help would print its credentials.
		env := images.MirrorsFromEnv()
		mirrors = images.Mirrors{
			Kubernetes: cmp.Or(mirrors.Kubernetes, env.Kubernetes), GitHub: cmp.Or(mirrors.GitHub, env.GitHub), Helm: cmp.Or(mirrors.Helm, env.Helm),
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
		if options.Access, err = access.resolve(); err != nil {
			return err
		}
		img, err := source.Build(ctx, store.Store, options)
		if err != nil {
			return err
		}
		return a.name(store, img, tag)
	})
	access.addCAFile(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Kubernetes, "kubernetes", "", "the full version, such as v1.34.3")
	flags.StringVarP(&tag, "tag", "t", "", "the image's name (default kubernetes:VERSION)")
	flags.StringSliceVar(&options.Architectures, "arch", []string{"amd64", "arm64"}, "the architectures")
	flags.StringVar(&mirrors.Kubernetes, "kubernetes-mirror", "", "a URL that stands for https://dl.k8s.io ($SEALER_KUBERNETES_MIRROR)")
	flags.StringVar(&mirrors.GitHub, "github-mirror", "", "a URL that stands for https://github.com ($SEALER_GITHUB_MIRROR)")
	flags.StringVar(&mirrors.Helm, "helm-mirror", "", "a URL that stands for https://get.helm.sh ($SEALER_HELM_MIRROR)")
	flags.StringArrayVar(&mirrors.Registries, "registry-mirror", nil, "HOST=MIRROR; may be repeated ($SEALER_REGISTRY_MIRRORS)")
	flags.StringVar(&options.ContainerdVersion, "containerd-version", "", "in place of the default for this Kubernetes")
	flags.StringVar(&options.RuncVersion, "runc-version", "", "in place of the default")
	flags.StringVar(&options.CNIVersion, "cni-version", "", "in place of the default")
	flags.StringVar(&options.HelmVersion, "helm-version", "", "in place of the default")
	flags.StringSliceVar(&options.Addons, "addon", nil, "a built-in addon whose image is added: ingress, logging or metricsServer; may be repeated")
	flags.StringArrayVar(&options.Charts, "chart", nil, "a packaged Helm chart to add, with Helm itself; may be repeated")
	flags.StringArrayVar(&options.ExtraImages, "extra-image", nil, "a container image for every host; may be repeated")
	cobra.CheckErr(cmd.MarkFlagRequired("kubernetes"))
	return cmd
}
