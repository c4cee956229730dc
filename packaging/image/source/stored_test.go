package source

import (
	"archive/zip"
	"os"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
)

// The files are what users have on disk. Never regenerate them: a new format gets new files.
func TestAStoredStoreAndArchiveOpen(t *testing.T) {
	files, err := zip.OpenReader("testdata/format1-store.zip")
	check(t, err)
	defer files.Close()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, files))
	stored, err := image.Open(dir)
	check(t, err)
	named, err := stored.Resolve("sample:1")
	check(t, err)

	filled := newStore(t)
	loaded, err := loadArchive(t, filled, "testdata/format1-archive.tar")
	check(t, err)
	for store, img := range map[*image.Store]*image.Image{stored: named, filled: loaded} {
		wantAllLayers(t, store, img)
		// A change of the core's digest would drain every host of a cluster, for the same programs.
		if got := img.Describe(""); got.Digest != "DIGEST" || got.Core != "CORE" || got.Charts["product"] == "" || len(got.Extras) != 1 {
			t.Errorf("it reads as %+v", got)
		}
		for _, f := range img.Files("amd64") {
			var content strings.Builder
			if check(t, store.Extract(f, &content)); content.String() != "this is "+f.Name {
				t.Errorf("%s holds %q", f.Name, content.String())
			}
		}
	}
}
