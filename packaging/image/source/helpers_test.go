package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"strings"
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

func wantMessage(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func newStore(t *testing.T) *image.Store {
	t.Helper()
	store, err := image.Open(t.TempDir())
	check(t, err)
	return store
}

type entry struct {
	name, link string
	data       []byte
}

func tarOf(t *testing.T, entries []entry) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Size: int64(len(e.data)), Linkname: e.link}
		if e.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		check(t, w.WriteHeader(header))
		_, err := w.Write(e.data)
		check(t, err)
	}
	check(t, w.Close())
	return out.Bytes()
}

func gzipOf(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	check(t, err)
	check(t, w.Close())
	return out.Bytes()
}

func wantAllLayers(t *testing.T, store *image.Store, img *image.Image) {
	t.Helper()
	for _, b := range img.Blobs() {
		if got, err := store.VerifyBlob(b.Digest); err != nil || !got.Equal(b) {
			t.Errorf("layer %s: %v", b.Digest, err)
		}
	}
}

// taggedLayout returns the directory of a store with one tagged image.
func taggedLayout(t *testing.T) (string, *image.Image) {
	dir := t.TempDir()
	store, err := image.Open(dir)
	check(t, err)
	img := imagetest.New(t, store, 1)
	check(t, store.Tag("mine:1", img.Digest))
	return dir, img
}
