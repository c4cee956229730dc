package actions

import (
	"context"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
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
		imagetest.New(t, store.Store, 1)
		return imagetest.New(t, store.Store, 2), nil
	}
	img, err := inputs{finder: images.Finder{Store: store}}.obtainAgain(t.Context(), wanted, build)
	if err != nil || string(img.Digest) != wanted.Digest {
		t.Errorf("got another image than the cluster's, or the error %v", err)
	}
}
