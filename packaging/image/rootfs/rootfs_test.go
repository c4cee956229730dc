package rootfs_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image/rootfs"
)

func tarOf(tb testing.TB, headers ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, h := range headers {
		if err := w.WriteHeader(&h); err != nil {
			tb.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return data.Bytes()
}

func open(t *testing.T) (dir rootfs.Dir, parent string) {
	parent = t.TempDir()
	dir, err := rootfs.Open(filepath.Join(parent, "in"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dir.Close() })
	return dir, parent
}

func TestLayersHideAndReplace(t *testing.T) {
	dir, _ := open(t)
	for _, layer := range [][]byte{
		tarOf(t, tar.Header{Name: "a/gone"}, tar.Header{Name: "./a/kept"}, tar.Header{Name: "b/old"}),
		tarOf(t, tar.Header{Name: "a/.wh.gone"}, tar.Header{Name: "b/.wh..wh..opq"}, tar.Header{Name: "b/new", Typeflag: tar.TypeLink, Linkname: "a/kept"}),
	} {
		if err := dir.Unpack(bytes.NewReader(layer)); err != nil {
			t.Fatal(err)
		}
	}
	if found, _ := fs.Glob(dir.FS(), "*/*"); strings.Join(found, " ") != "a/kept b/new" {
		t.Errorf("the files are %v", found)
	}
}

func FuzzNothingLandsOutside(f *testing.F) {
	f.Add(tarOf(f, tar.Header{Name: "../out"}))
	f.Add(tarOf(f, tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/out"}))
	f.Add(tarOf(f, tar.Header{Name: ".wh..."}))
	f.Fuzz(func(t *testing.T, layer []byte) {
		dir, parent := open(t)
		_ = dir.Unpack(bytes.NewReader(layer)) // refusing is as good
		if entries, err := os.ReadDir(parent); err != nil || len(entries) != 1 {
			t.Fatalf("beside the directory: %v, %v", entries, err)
		}
	})
}
