//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// saveWithOwnImages saves the lab's image with one more container image from each kind of origin. It returns
// what pods call them, by the value of their variable ORIGIN.
func (s *site) saveWithOwnImages(t *testing.T, archive string) map[string]string {
	t.Helper()
	containers := labImage.Containers(runtime.GOARCH, plan.Worker)
	busybox := containers[slices.IndexFunc(containers, func(c image.Container) bool { return strings.HasSuffix(c.Reference, "/busybox:lab") })]
	layer, err := labStore.OpenBlob(busybox.Blobs[2].Digest)
	check(t, err)
	check(t, layer.Close())

	carried := map[string]string{"engine": "gap/engine:1", "archive": "gap/archive:1"}
	for origin, reference := range carried {
		docker(t, "import", "--change", "ENV ORIGIN="+origin, layer.Name(), reference)
	}
	docker(t, "save", "--output", filepath.Join(s.dir, "saved.tar"), carried["archive"])
	docker(t, "rmi", carried["archive"])
	defer docker(t, "rmi", carried["engine"])

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := server.Listener.Addr().String()
	carried["index"] = "charts.example.com/controller:1@" + pushTwoPlatforms(t, host+"/controller:1", layer.Name())

	const built = "gap:1"
	s.write(t, "product/Kubefile", "FROM kubernetes:"+kubernetes+"\n")
	// As in the manual, only the pod knows the digest.
	s.seed(t, "build", "product", "-t", built, "--registry-mirror", "charts.example.com="+host,
		"--extra-image", "charts.example.com/controller:1",
		"--extra-image", "docker-archive:saved.tar", "--extra-image", "docker-daemon:"+carried["engine"])
	defer s.seed(t, "rmi", built)
	s.seed(t, "save", built, "-o", archive)
	return carried
}

// pushTwoPlatforms returns the digest of the index. The other platform comes first.
func pushTwoPlatforms(t *testing.T, reference, layerPath string) string {
	t.Helper()
	layer, err := tarball.LayerFromFile(layerPath)
	check(t, err)
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"s390x", runtime.GOARCH} {
		img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
			OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: []string{"ORIGIN=index"}},
		})
		check(t, err)
		img, err = mutate.AppendLayers(img, layer)
		check(t, err)
		platform := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: platform})
	}
	location, err := name.ParseReference(reference)
	check(t, err)
	check(t, remote.WriteIndex(location, index))
	digest, err := index.Digest()
	check(t, err)
	return digest.String()
}

func wantPodFrom(t *testing.T, master, node *lab.Host, origin, reference string) {
	t.Helper()
	sh(t, master, `kubectl run "$1" --image "$2" --overrides "$3" --restart Never --command -- /bin/busybox env`,
		origin, reference, fmt.Sprintf(`{"spec":{"nodeName":%q,"hostNetwork":true}}`, node.Name))
	holds(t, master, `kubectl logs "$1" | grep -x "ORIGIN=$1"`, origin)
}
