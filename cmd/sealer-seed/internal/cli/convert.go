package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func (a *app) convertCommand() *cobra.Command {
	var path, image, provider string
	var recipients []string
	cmd := a.command("convert", "Print a Clusterfile for RKE's cluster.yml or GKE's cluster properties", func(ctx context.Context) error {
		options := clusterfile.ConvertOptions{Image: image, Provider: clusterfile.Provider(strings.ToUpper(provider)), Installable: installable}
		options.Recipients = recipients
		if provider != "" && !slices.Contains(providerNames, string(options.Provider)) {
			return errNoSuchProvider
		}
		var text []byte
		var warnings []clusterfile.Problem
		err := a.readAndUse(ctx, path, func(data []byte) (err error) {
			text, warnings, err = clusterfile.Convert(labelOf(path), data, options)
			return err
		})
		if err != nil {
			return err
		}
		if err := a.warn(warnings); err != nil {
			return err
		}
		return a.printPrivate(text)
	})
	cmd.Flags().StringVarP(&path, "file", "f", "cluster.yml", "the file to convert, or - for standard input")
	cmd.Flags().StringVar(&image, "image", "", "the cluster image (default kubernetes:VERSION, from the file)")
	cmd.Flags().StringVar(&provider, "provider", "", "for GKE's files: BAREMETAL, CONTAINER or ALI_CLOUD (default CONTAINER)")
	cmd.Flags().StringArrayVar(&recipients, "recipient", nil, "an age public key for backups, which RKE's S3 fields need; may be repeated")
	completeFlag(cmd, "provider", providerNames...)
	a.addStrictFlag(cmd)
	return cmd
}

func installable(version string) error {
	_, err := source.Requirements(source.BuildOptions{Kubernetes: version})
	return err
}
