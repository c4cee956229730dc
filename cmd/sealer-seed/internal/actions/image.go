package actions

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// imageSource gives the image for a reference, or nil if it is not to be fetched now.
type imageSource func(ctx context.Context, reference string, architectures []string) (*image.Image, error)

// chooseImage keeps an installed cluster's image while the Clusterfile names it
// alike, so a laptop without it, or a release that the leader has followed, changes nothing.
func (in inputs) chooseImage(ctx context.Context, hosts fleet.Hosts, committed plan.Spec, obtain imageSource) (plan.Image, error) {
	reference := in.File.Image
	if committed.Image.Declared == reference {
		return committed.Image, nil
	}
	if committed.Image.Reference == reference {
		_, upstream := source.UpstreamVersion(reference)
		switch local, err := in.finder.Peek(reference); {
		// Such an archive is most likely a new release that was not copied whole.
		case err != nil && images.IsArchive(reference) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, image.ErrNotClusterImage):
			return plan.Image{}, badinput.Errorf("%w; to keep the cluster's image, remove that file", err)
		case err != nil || string(local) == committed.Image.Digest:
			return committed.Image, nil //nolint:nilerr // the cluster has the image
		case !committed.StageOnly && !upstream:
			// This machine's may as well be the older one, so neither keeping nor changing the cluster's is safe to assume.
			return plan.Image{}, badinput.Errorf("%s is another image here than in the cluster, and nothing was changed; "+
				"to upgrade to it, give it a new name here and in the Clusterfile; to keep the cluster's, remove the one here", reference)
		case !committed.StageOnly:
			// Each machine builds this one for itself, and builds may differ.
			in.Notef("warning: %s is another image here than in the cluster, which keeps its own; give it a new name to upgrade to it", reference)
			return committed.Image, nil
		}
	}
	architectures := lists.Map(hosts, func(h *fleet.Host) string { return cmp.Or(h.Arch, h.Entry.Facts.Arch) })
	slices.Sort(architectures)
	img, err := obtain(ctx, reference, slices.Compact(architectures))
	if img == nil || err != nil {
		// A plan that does not have the image at hand must still show an upgrade.
		return plan.Image{Reference: reference, Core: reference}, err
	}
	if img.AppsAlone() {
		return plan.Image{}, noKubernetesIn(reference)
	}
	return img.Describe(reference), nil
}

func noKubernetesIn(reference string) error {
	return badinput.Errorf("%s has apps and no Kubernetes; make an image with `sealer-seed merge BASE %[1]s -t NAME`, and name that one",
		reference)
}
