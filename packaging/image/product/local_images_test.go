package product

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/sealer-seed/sealer/plan"
)

func TestAListNamesArchivesInItsOwnContext(t *testing.T) {
	w := newWorkshop(t)
	w.Architectures = []string{"amd64"}
	web, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"})
	check(t, err)
	archive := filepath.Join(w.Context, "web.tar")
	check(t, tarball.WriteToFile(archive, name.MustParseReference("shop.invalid/web:1"), web))
	list := func(line string) {
		check(t, os.WriteFile(filepath.Join(w.Context, "imageList"), []byte(line+"\n"), 0o600))
	}
	const copyList = "COPY imageList manifests/"

	list("docker-archive:../web.tar")
	_, err = w.build(t, copyList)
	wantError(t, err, "inside the context")
	list("docker-archive:web.tar")
	w.base, err = w.build(t, copyList)
	check(t, err)

	check(t, os.Remove(archive))
	derived, err := w.build(t, "LABEL a=b")
	check(t, err)
	equal(t, slices.Contains(derived.Describe("").Extras, "shop.invalid/web:1"), true)
	_, err = w.build(t, copyList)
	wantError(t, err, "web.tar")
}

func TestImagesThatManifestsPinArePacked(t *testing.T) {
	const pin = "@sha256:0000000000000000000000000000000000000000000000000000000000000000"
	files := filesOf(map[string]string{"manifests/a.yaml": "[{image: 'quay.io/a:1" + pin + "'}, {image: 'quay.io/b" + pin + "'}]"})
	found, err := discover(files, nil, plan.Spec{}, func(note string) { t.Error(note) })
	check(t, err)
	missing, err := found.missingFrom(nil)
	check(t, err)
	equal(t, missing, []string{"quay.io/a:1" + pin, "quay.io/b" + pin})
}
