package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/packaging/image"
)

func (j job) fetchLayers(ctx context.Context) error {
	img, err := j.Fetcher.Image(ctx, image.Digest(j.plan.Image.Digest))
	if err != nil {
		return err
	}
	self := j.plan.Host
	if !slices.Contains(img.Architectures, self.Facts.Arch) {
		return fmt.Errorf("the image %s has nothing for %s", j.plan.Image.Reference, self.Facts.Arch)
	}
	return j.Fetcher.Fetch(ctx, img, img.BlobsFor(self.Facts.Arch, self.Role))
}
