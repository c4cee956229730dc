package image_test

import (
	"os"
	"path/filepath"
	"strings"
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

func TestLeftoversGoAtTheNextWriteButNotWhileAnotherWrites(t *testing.T) {
	dir := t.TempDir()
	store, left := open(t, dir), filepath.Join(dir, "incoming", "123")
	write := func() {
		_, err := store.PutFile("program", image.CNI, strings.NewReader("a program"))
		check(t, err)
	}
	busy, remove, err := open(t, dir).TempDir()
	check(t, err)
	check(t, os.WriteFile(left, []byte("half a layer"), 0o600))
	write()
	_, err = os.Stat(busy)
	check(t, err)
	remove()
	write()
	if files, err := os.ReadDir(filepath.Dir(left)); err != nil || len(files) > 0 {
		t.Errorf("left %v, %v", files, err)
	}
	check(t, os.Remove(filepath.Dir(left)))
	write()
}
