package image_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

func TestAStoreWhoseVersionFileIsBlankOpensWithItsImages(t *testing.T) {
	for _, blank := range []string{"", "\x00\x00"} {
		dir := t.TempDir()
		store := open(t, dir)
		check(t, store.Tag("mine", imagetest.New(t, store, 1).Digest))
		check(t, os.WriteFile(filepath.Join(dir, "sealer-store-version"), []byte(blank), 0o600))
		store, err := image.Open(dir)
		check(t, err)
		_, err = store.Resolve("mine")
		check(t, err)
	}
}
