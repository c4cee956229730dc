package actions

import (
	"context"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

func TestABuildThatAddsToTheClustersImageStillGivesThatImage(t *testing.T) {
	t.Parallel()
	wanted := newLaptop(t).image.Describe("acme:1")
	store, err := images.OpenStore(t.TempDir(), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	build := func(context.Context, string, []string) (*image.Image, error) {
		contents := imagetest.New(t, store.Store, 1).Contents(wanted.Architectures)
		for arch, containers := range contents.Containers {
			added := containers[0]
			added.Reference, added.Extra = plan.AddonImages[plan.MetricsServer], true
			contents.Containers[arch] = append(containers, added)
		}
		return store.Assemble(contents)
	}
	img, err := inputs{finder: images.Finder{Store: store}}.obtainAgain(t.Context(), wanted, build)
	if err != nil || string(img.Digest) != wanted.Digest {
		t.Errorf("got another image than the cluster's, or the error %v", err)
	}
}
