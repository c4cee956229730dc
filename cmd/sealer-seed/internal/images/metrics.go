package images

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
)

// metricsServerFrom is the oldest Kubernetes that the release of metrics-server in plan.AddonImages supports.
const metricsServerFrom = "1.31"

// build adds metrics-server if the Finder is to. Nothing needs that yet, so a mirror that lacks it only costs a warning.
func (f Finder) build(ctx context.Context, options source.BuildOptions) (*image.Image, error) {
	img, err := source.Build(ctx, f.Store.Store, options)
	if err != nil || !f.WithMetricsServer || plan.Before(options.Kubernetes, metricsServerFrom) {
		return img, err
	}
	options.Addons = append(slices.Clone(options.Addons), plan.MetricsServer)
	fuller, err := source.Complete(ctx, f.Store.Store, img.Contents(img.Architectures), options)
	if err == nil || ctx.Err() != nil {
		return fuller, err
	}
	f.Progress(fmt.Sprintf("warning: the image is built without metrics-server, so addons.metricsServer will need another: %v", err))
	return img, nil
}
