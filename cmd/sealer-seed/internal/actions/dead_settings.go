package actions

import (
	"context"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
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
	refusals := deadSettingsOf(release, in.settings)
	if !committed.StageOnly && compat.Of(committed.Image.Kubernetes).String() == release.String() {
		had := deadSettingsOf(release, committed.Settings)
		refusals = slices.DeleteFunc(refusals, func(refusal string) bool { return slices.Contains(had, refusal) })
	}
	if len(refusals) == 0 {
		return nil
	}
	return badinput.Errorf("%s would not start with these settings:\n%s", release, strings.Join(refusals, "\n"))
}

// deadSettingsOf covers the cluster's settings and every pool's.
func deadSettingsOf(release compat.Release, s plan.Settings) []string {
	common := release.Refusals(s.Kubernetes)
	refusals := slices.Clone(common)
	for _, pool := range s.Pools {
		for _, refusal := range release.Refusals(s.KubernetesOn(plan.Host{Pool: pool.Name})) {
			if !slices.Contains(common, refusal) {
				refusals = append(refusals, "in the pool "+pool.Name+", "+refusal)
			}
		}
	}
	return refusals
}

// refuseDeadSettingsFirst comes before a provider adds hosts, and before agents are replaced. It fetches no image, and asks
// the masters only if the file has such a setting. Where it cannot tell, as with agents of an older format, the proposal decides.
func (in inputs) refuseDeadSettingsFirst(ctx context.Context, hosts fleet.Hosts) error {
	next := plan.Image{Reference: in.File.Image}
	if img, err := in.finder.Store.Resolve(next.Reference); err == nil {
		next = img.Describe(next.Reference)
	}
	masters := hosts.Masters()
	if len(masters) == 0 || in.refuseDeadSettings(plan.Spec{}, next) == nil {
		return nil
	}
	_, view, err := in.ProbeAndView(ctx, masters, fleet.ViewOptions{})
	if err != nil || view.Gateway == nil {
		return nil //nolint:nilerr // the proposal meets the same error
	}
	if running := view.Spec.Image; running.Declared == next.Reference || running.Reference == next.Reference {
		next = running
	}
	return in.refuseDeadSettings(view.Spec, next)
}

// forNewCluster makes a source refuse such settings, and an image with no Kubernetes, before a provider makes any host.
func (in inputs) forNewCluster(obtain imageSource) imageSource {
	return func(ctx context.Context, reference string, architectures []string) (*image.Image, error) {
		img, err := obtain(ctx, reference, architectures)
		if err != nil {
			return nil, err
		}
		if img != nil && img.AppsAlone() {
			return nil, noKubernetesIn(reference)
		}
		next := plan.Image{Reference: reference}
		if img != nil {
			next = img.Describe(reference)
		}
		return img, in.refuseDeadSettings(plan.Spec{}, next)
	}
}
