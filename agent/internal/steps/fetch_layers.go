package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.FetchLayers, job.fetchLayers, long, getLayers)
}

// fetchLayers waits for the layers of a host that is only staged. On any other, each step
// waits for its own, and the agent fetches the rest meanwhile.
func (j job) fetchLayers(ctx context.Context) error {
	img, err := j.Fetcher.Image(ctx, image.Digest(j.plan.Image.Digest))
	if err != nil {
		return err
	}
	self := j.plan.Host
	if !slices.Contains(img.Architectures, self.Facts.Arch) {
		return fmt.Errorf("the image %s has nothing for %s", j.plan.Image.Reference, self.Facts.Arch)
	}
	if j.plan.Awaits != plan.BarrierInstall {
		return nil
	}
	return j.Fetcher.Fetch(ctx, img, img.BlobsFor(self.Facts.Arch, self.Role))
}

// awaitLayers returns once the blobs are whole. An installed host waits only briefly, so
// that a blob which no peer has does not keep the steps before this one from being checked.
func (j job) awaitLayers(ctx context.Context, blobs ...image.Blob) error {
	img, err := j.image()
	if err != nil {
		return err
	}
	waiting := ctx
	if j.Host.Journal.Read().AppliedGeneration > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, waitPerRun)
		defer cancel()
	}
	if err = j.Fetcher.Fetch(waiting, img, blobs); err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return runner.Waiting{Err: err}
	}
	return err
}
