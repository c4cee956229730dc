package seeding

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/product"
	"github.com/sealer-seed/sealer/plan"
)

// render needs the image only if what is rendered from has changed.
func (s *Session) render(ctx context.Context, committed, next plan.Spec, obtain imageSource) (plan.Rendered, error) {
	switch next.RenderInput() {
	case "":
		return plan.Rendered{}, nil
	case committed.Rendered.Input:
		return committed.Rendered, nil
	}
	img, err := s.store.Image(image.Digest(next.Image.Digest))
	if err != nil && next.Image.Digest != "" {
		img, err = obtain(ctx, next.Image.Reference, next.Image.Architectures)
	}
	switch {
	// Only a plan goes on without the image.
	case next.Image.Digest == "" || (img == nil && err == nil):
		return committed.Rendered, nil
	case err != nil:
		return plan.Rendered{}, err
	case string(img.Digest) != next.Image.Digest:
		return plan.Rendered{}, fmt.Errorf(
			"env and Configs are applied to the cluster's own image, and %s is another here; load that one, or give this one a new name",
			next.Image.Reference,
		)
	}
	rendered, err := product.Render(s.store.Store, img, next, s.Progress.Note)
	if err != nil {
		return rendered.Rendered, InputError{err}
	}
	s.madeByConfigs = rendered.Made
	return rendered.Rendered, nil
}
