package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

func (a *app) buildCommand() *cobra.Command {
	options := source.BuildOptions{Progress: a.note, SaveFromEngine: images.SaveFromEngine}
	var registryMirrors []string
	var access accessFlags
	var tag string
	var own kubefileFlags
	cmd := a.storeCommand(
		"build [CONTEXT]",
		"Assemble a cluster image from upstream's releases, or from a Kubefile",
		func(ctx context.Context, store *images.Store, args []string) error {
			for i, platform := range options.Architectures {
				options.Architectures[i] = source.ArchitectureOf(platform)
			}
			// The environment is not the flags' default, since --help would print its credentials.
			if err := images.AddMirrors(&options, registryMirrors...); err != nil {
				return badinput.Wrap(err)
			}
			var err error
			if options.Access, err = access.resolve(); err != nil {
				return err
			}
			if options.Kubernetes == "" {
				if !a.given("arch", "platform") {
					options.Architectures = nil
				}
				return a.buildKubefile(ctx, store, own, options, args, tag)
			}
			if len(args) > 0 {
				return badinput.Errorf("a context is for a Kubefile; leave out --kubernetes, and write FROM kubernetes:VERSION there")
			}
			required, err := source.Requirements(options)
			if err == nil {
				tag, err = image.ParseReference(cmp.Or(tag, "kubernetes:"+required.Kubernetes))
			}
			if err != nil {
				return badinput.Wrap(err)
			}
			img, err := source.Build(ctx, store.Store, options)
			if err != nil {
				return err
			}
			return a.name(store, img, tag)
		},
	)
	access.addCAFile(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Kubernetes, "kubernetes", "", "the full version, such as v1.37.2")
	flags.StringVarP(&tag, "tag", "t", "", "the image's name (default kubernetes:VERSION)")
	flags.StringSliceVar(
		&options.Architectures,
		"arch",
		[]string{"amd64", "arm64"},
		"the architectures; with a Kubefile, by default those of its base",
	)
	flags.StringVar(&options.KubernetesMirror, "kubernetes-mirror", "", "a URL that stands for https://dl.k8s.io ($SEALER_KUBERNETES_MIRROR)")
	flags.StringVar(&options.GitHubMirror, "github-mirror", "", "a URL that stands for https://github.com ($SEALER_GITHUB_MIRROR)")
	flags.StringVar(&options.HelmMirror, "helm-mirror", "", "a URL that stands for https://get.helm.sh ($SEALER_HELM_MIRROR)")
	flags.StringArrayVar(&registryMirrors, "registry-mirror", nil, "HOST=MIRROR; may be repeated ($SEALER_REGISTRY_MIRRORS)")
	flags.StringVar(&options.ContainerdVersion, "containerd-version", "", "in place of the default for this Kubernetes")
	flags.StringVar(&options.EtcdVersion, "etcd-version", "", "in place of the default for this Kubernetes: X.Y.Z, or the tag of its image")
	flags.StringVar(&options.RuncVersion, "runc-version", "", "in place of the default")
	flags.StringVar(&options.CNIVersion, "cni-version", "", "in place of the default")
	flags.StringVar(&options.HelmVersion, "helm-version", "", "in place of the default")
	flags.StringSliceVar(
		&options.Addons,
		"addon",
		nil,
		"a built-in addon whose image is added: ingress, logging or metricsServer; may be repeated",
	)
	flags.StringArrayVar(&options.Charts, "chart", nil, "a packaged Helm chart to add, with Helm itself; may be repeated")
	flags.StringArrayVar(&options.ExtraImages, "extra-image", nil,
		"a container image for every host: NAME, docker-archive:FILE, oci-archive:FILE, oci:DIR or docker-daemon:NAME; may be repeated")
	flags.StringSliceVar(&options.Architectures, "platform", options.Architectures, "sealer's name for --arch, as in linux/amd64")
	flags.StringVarP(&own.path, "file", "f", "", "the Kubefile (default CONTEXT/Kubefile)")
	flags.StringArrayVar(&own.args, "build-arg", nil, "NAME=VALUE for an ARG of the Kubefile; may be repeated")
	flags.BoolVar(&own.allowRun, "allow-run", false, "let the Kubefile's RUN start commands on this machine")
	for _, name := range []string{"file", "build-arg", "allow-run"} {
		cmd.MarkFlagsMutuallyExclusive("kubernetes", name)
	}
	cmd.MarkFlagsMutuallyExclusive("arch", "platform")
	cmd.Args = cobra.MaximumNArgs(1)
	return cmd
}
