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
	blobs := img.BlobsFor(self.Facts.Arch, self.Role)
	if j.Host.Journal.Read().AppliedGeneration == 0 {
		return j.Fetcher.Fetch(ctx, img, blobs)
	}
	// An installed host may never need the blob that it lost, so the other steps do
	// not wait for one that no peer has. The agent goes on fetching it meanwhile.
	briefly, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := j.Fetcher.Fetch(briefly, img, blobs); briefly.Err() == nil {
		return err
	}
	return nil
}
