package actions

import (
	"context"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/compat"
)

// refuseDeadSettings refuses what the image's Kubernetes is known to die of. What an installed cluster already has
// on that minor passes, so that a mistake in our data cannot lock its operator out.
func (in inputs) refuseDeadSettings(committed plan.Spec, next plan.Image) error {
	version := next.Kubernetes
	if version == "" {
		version, _ = source.UpstreamVersion(next.Reference)
	}
	release := compat.Of(version)
	refusals := release.Refusals(in.settings.Kubernetes)
	if !committed.StageOnly && compat.Of(committed.Image.Kubernetes).String() == release.String() {
		had := release.Refusals(committed.Kubernetes)
		refusals = slices.DeleteFunc(refusals, func(refusal string) bool { return slices.Contains(had, refusal) })
	}
	if len(refusals) == 0 {
		return nil
	}
	return badinput.Errorf("%s would not start with these settings:\n%s", release, strings.Join(refusals, "\n"))
}

// forNewCluster makes a source refuse such settings too, before a provider makes any host.
func (in inputs) forNewCluster(obtain imageSource) imageSource {
	return func(ctx context.Context, reference string, architectures []string) (*image.Image, error) {
		img, err := obtain(ctx, reference, architectures)
		if err != nil {
			return nil, err
		}
		next := plan.Image{Reference: reference}
		if img != nil {
			next = img.Describe(reference)
		}
		return img, in.refuseDeadSettings(plan.Spec{}, next)
	}
}
