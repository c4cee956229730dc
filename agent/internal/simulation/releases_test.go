package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

// arch is the one for which imagetest makes only small programs.
const arch = "arm64"

// releases are cluster images of successive patches of Kubernetes. All hosts of all schedules read them from one store.
type releases struct {
	store  *image.Store
	images []plan.Image
	// containers gives the ID of each container image, by its reference.
	containers map[string]string
}

func newReleases(t *testing.T) *releases {
	const patches = 10
	r := &releases{store: must(image.Open(t.TempDir())), containers: map[string]string{}}
	base := imagetest.New(t, r.store, 1)
	for patch := range patches {
		version := fmt.Sprint("v1.34.", patch)
		contents := base.Contents([]string{arch})
		contents.Kubernetes = version
		contents.Put(arch, must(r.store.PutFile("kubelet", image.Kubernetes, strings.NewReader("the kubelet of "+version))))
		for i := range contents.Containers[arch] {
			c := &contents.Containers[arch][i]
			c.Reference = strings.Replace(c.Reference, base.Kubernetes, version, 1)
			r.containers[c.Reference] = string(c.ID())
		}
		r.images = append(r.images, must(r.store.Assemble(contents)).Describe("kubernetes:"+version))
	}
	return r
}

func (r *releases) patchOf(img plan.Image) int {
	return slices.IndexFunc(r.images, func(other plan.Image) bool { return other.Core == img.Core })
}

// Image and Fetch make releases a steps.Fetcher, for hosts that already have every layer.
func (r *releases) Image(_ context.Context, digest image.Digest) (*image.Image, error) {
	return r.store.Image(digest)
}

func (*releases) Fetch(context.Context, *image.Image, []image.Blob) error { return nil }
