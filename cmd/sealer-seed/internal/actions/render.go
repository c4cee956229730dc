package actions

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/product"
	"github.com/sealer-seed/sealer/plan"
)

// render needs the image only if what is rendered from has changed. made lists the paths of the Configs that replace no file of the image.
func (in inputs) render(ctx context.Context, committed, next plan.Spec, obtain imageSource) (none plan.Rendered, made []string, _ error) {
	switch next.RenderInput() {
	case "":
		return none, nil, nil
	case committed.Rendered.Input:
		return committed.Rendered, nil, nil
	}
	img, err := in.finder.Store.Image(image.Digest(next.Image.Digest))
	if err != nil && next.Image.Digest != "" {
		img, err = in.obtainAgain(ctx, next.Image, obtain)
	}
	switch {
	// Only a plan goes on without the image.
	case next.Image.Digest == "" || (img == nil && err == nil):
		return committed.Rendered, nil, nil
	case err != nil:
		return none, nil, err
	case string(img.Digest) != next.Image.Digest:
		return none, nil, fmt.Errorf(
			"env and Configs are applied to the cluster's own image, and %s is another here; load that one, or give this one a new name",
			next.Image.Reference,
		)
	}
	rendered, err := product.Render(in.finder.Store.Store, img, next, in.Progress.Note)
	return rendered.Rendered, rendered.Made, badinput.Wrap(err)
}
