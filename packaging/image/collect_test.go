package image_test

import (
	"os"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

func collect(t *testing.T, store *image.Store) int64 {
	t.Helper()
	freed, err := store.Collect()
	check(t, err)
	return freed
}

func wantWhole(t *testing.T, store *image.Store, img *image.Image, want bool) {
	t.Helper()
	if _, err := store.Image(img.Digest); (err == nil) != want {
		t.Fatalf("the metadata of %s: %v", img.Digest, err)
	}
	for _, b := range img.Blobs() {
		if store.Has(b) != want {
			t.Fatalf("Has(%s) = %t", b.Digest, !want)
		}
	}
}

func TestCollectKeepsTheCurrentAndThePreviousImage(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	var images []*image.Image
	for seed := range uint64(3) {
		images = append(images, imagetest.New(t, store, seed))
		// Naming the same image again must not push the previous one out.
		check(t, store.Tag("k8s:1", images[seed].Digest))
		check(t, store.Tag("k8s:1", images[seed].Digest))
	}
	stray, chunks := threeChunks()
	check(t, store.WriteChunk(stray, 0, chunks[0]))

	if freed, least := collect(t, store), images[0].Size()+image.ChunkSize; freed < least {
		t.Errorf("freed %d bytes, want %d and the metadata", freed, least)
	}
	wantHeld(t, store, stray, false, false, false)
	for i, img := range images {
		wantWhole(t, store, img, i > 0)
	}

	check(t, store.Tag("other:1", images[2].Digest))
	wantIs(t, store.Untag("k8s:1", "absent:1"), image.ErrNotFound)
	check(t, store.Untag("k8s:1"))
	collect(t, store)
	wantWhole(t, store, images[1], false)
	wantWhole(t, store, images[2], true)
}

func TestCollectRemovesNothingInDoubt(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	release, err := open(t, dir).Hold()
	check(t, err)
	img := imagetest.New(t, store, 1)
	_, err = store.Collect()
	wantIs(t, err, image.ErrInUse)
	check(t, store.Tag("k8s:1", img.Digest))
	release()

	check(t, os.Remove(pathOf(dir, "blobs/sha256", img.Manifests()[0])))
	_, err = store.Collect()
	wantIs(t, err, image.ErrNotFound)
	for _, b := range img.Blobs() {
		if !store.Has(b) {
			t.Fatalf("%s is gone", b.Digest)
		}
	}
}
