package actions

import (
	"context"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

// newInputs has an empty store.
func newInputs(t *testing.T) inputs {
	f, _ := fleettest.New(t)
	in, err := openInputs(t.Context(), f)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.close)
	return in
}

func TestAnotherImageUnderTheClustersNameIsRefused(t *testing.T) {
	in := newInputs(t)
	newer := imagetest.New(t, in.finder.Store.Store, 1)
	// Each laptop builds upstream's image for itself, so there the digests may differ by no one's wish.
	for reference, refusal := range map[string]string{"acme:1": "new name", "kubernetes:v1.34.3": ""} {
		in.File.Image = reference
		committed := plan.Spec{Image: plan.Image{Reference: reference, Digest: "sha256:older"}}
		_, err := in.chooseImage(t.Context(), nil, committed, nil)
		fleettest.WantError(t, reference+", which this machine lacks", err, "")
		fleettest.WantError(t, "tag", in.finder.Store.Tag(reference, newer.Digest), "")
		_, err = in.chooseImage(t.Context(), nil, committed, nil)
		fleettest.WantError(t, reference, err, refusal)
		if err != nil && !badinput.Is(err) {
			t.Errorf("%v is no mistake in the input", err)
		}
	}
}

func TestAnImageOfAppsAloneIsNotInstalled(t *testing.T) {
	apps := func(context.Context, string, []string) (*image.Image, error) { return &image.Image{}, nil }
	in := newInputs(t)
	in.File.Image = "shop:1"
	_, err := in.chooseImage(t.Context(), nil, plan.Spec{}, apps)
	fleettest.WantError(t, "an image with no Kubernetes", err, "sealer-seed merge")
	_, err = in.forNewCluster(apps)(t.Context(), "shop:1", nil)
	fleettest.WantError(t, "before a provider makes hosts", err, "sealer-seed merge")
}
