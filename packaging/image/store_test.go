package image_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

func open(t *testing.T, dir string) *image.Store {
	t.Helper()
	store, err := image.Open(dir)
	check(t, err)
	return store
}

func pathOf(dir, sub string, d image.Digest) string {
	return filepath.Join(dir, sub, strings.TrimPrefix(string(d), "sha256:"))
}

func flipByte(t *testing.T, path string, offset int) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	data[offset] ^= 1
	check(t, os.WriteFile(path, data, 0o600))
}

func wantMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

func TestOpenMakesAPrivateStoreAndRefusesANewerOne(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "home", "store")
	open(t, dir)
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the store is %v, %v", info, err)
	}
	check(t, os.WriteFile(filepath.Join(dir, "sealer-store-version"), []byte("2\n"), 0o600))
	_, err := image.Open(dir)
	wantMessage(t, err, "use a newer release")
}

func TestTags(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	first, second := imagetest.New(t, store, 1), imagetest.New(t, store, 2)
	_, err := store.Resolve("mine")
	wantIs(t, err, image.ErrNotFound)
	wantIs(t, store.Tag("mine", image.DigestOf(nil)), image.ErrNotFound)
	wantMessage(t, store.Tag("two words", first.Digest), "not an image name")

	check(t, store.Tag("mine", first.Digest))
	check(t, store.Tag("mine:latest", second.Digest))
	for ref, want := range map[string]image.Digest{"mine": second.Digest, string(first.Digest): first.Digest} {
		if got, err := store.Resolve(ref); err != nil || got.Digest != want {
			t.Errorf("Resolve(%s) = %v, %v", ref, got, err)
		}
	}

	// Separate Stores share nothing but the directory, as separate processes do.
	var wg sync.WaitGroup
	for n := range 8 {
		other := open(t, dir)
		wg.Go(func() {
			if err := other.Tag(fmt.Sprintf("kubernetes:v%d", n), first.Digest); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	entries, err := store.List()
	check(t, err)
	if len(entries) != 9 || entries[0].Reference != "kubernetes:v0" || entries[8].Reference != "mine:latest" {
		t.Errorf("listed %v", entries)
	}
}
