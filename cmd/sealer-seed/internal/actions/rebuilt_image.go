package actions

import (
	"context"
	"slices"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// obtainAgain is for the cluster's image where the store lacks it. That one may have no metrics-server, which apply
// adds to what it builds, and `build` and earlier releases do not. The caller compares the digests.
func (in inputs) obtainAgain(ctx context.Context, wanted plan.Image, obtain imageSource) (*image.Image, error) {
	img, err := obtain(ctx, wanted.Reference, wanted.Architectures)
	if err != nil || img == nil || string(img.Digest) == wanted.Digest {
		return img, err
	}
	isMetricsServer := func(c image.Container) bool { return c.Reference == plan.AddonImages[plan.MetricsServer] }
	contents := img.Contents(img.Architectures)
	for arch, containers := range contents.Containers {
		contents.Containers[arch] = slices.DeleteFunc(containers, isMetricsServer)
	}
	return in.finder.Store.Assemble(contents)
}
