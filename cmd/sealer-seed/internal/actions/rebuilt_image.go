package actions

import (
	"context"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// obtainAgain is for the cluster's image where the store lacks it. That one may have no metrics-server, as `build` and earlier
// releases add none. A build that adds it leaves the image without it in the store too.
func (in inputs) obtainAgain(ctx context.Context, wanted plan.Image, obtain imageSource) (*image.Image, error) {
	img, err := obtain(ctx, wanted.Reference, wanted.Architectures)
	if same, lookErr := in.finder.Store.Image(image.Digest(wanted.Digest)); err == nil && lookErr == nil {
		return same, nil
	}
	return img, err
}
