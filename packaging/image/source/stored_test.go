package source

import (
	"archive/zip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
)

const (
	storedDigest = "sha256:ae5dddc86045e258a6b0a3c6497d21c7c2c7c4c77d4f8774f88d9cb9b7725233"
	storedCore   = "sha256:a2ccbfafe3609c69f3028fff4f4193c07b07d9e0ac6cb5c101d7b0956b170285"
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
		if got := img.Describe(""); got.Digest != storedDigest || got.Core != storedCore || got.Charts["product"] == "" || len(got.Extras) != 1 {
			t.Errorf("it reads as %+v", got)
		}
		again, err := store.Assemble(img.Contents(img.Architectures))
		check(t, err)
		if configs := again.Metadata()[:2]; !slices.Equal(configs, img.Metadata()[:2]) {
			t.Errorf("its contents now get the configs %v", configs)
		}
		for _, f := range img.Files("amd64") {
			var content strings.Builder
			check(t, store.Extract(f, &content))
			if content.String() != "this is "+f.Name {
				t.Errorf("%s holds %q", f.Name, content.String())
			}
		}
	}
}
