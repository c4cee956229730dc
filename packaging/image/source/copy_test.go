package source

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

// taggedLayout returns the directory of a store with one tagged image.
func taggedLayout(t *testing.T) (string, *image.Image) {
	dir := t.TempDir()
	store, err := image.Open(dir)
	check(t, err)
	img := imagetest.New(t, store, 1)
	check(t, store.Tag("mine:1", img.Digest))
	return dir, img
}

// The push is go-containerregistry's, reading the store as a plain OCI layout.
func TestPullOfWhatAnotherToolPushed(t *testing.T) {
	dir, img := taggedLayout(t)
	tags, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	d, err := v1.NewHash(string(img.Digest))
	check(t, err)
	index, err := tags.ImageIndex(d)
	check(t, err)
	u := newServer(t)
	check(t, remote.WriteIndex(u.ref("team/cluster:1"), index))

	u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); user == "me" && password == "pw" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	store := newStore(t)
	_, err = Pull(t.Context(), store, u.host+"/team/cluster:1", Access{}, nil)
	wantMessage(t, err, "sealer-seed login "+u.host)

	config := fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, u.host, base64.StdEncoding.EncodeToString([]byte("me:pw")))
	check(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), config, 0o600))
	var lines int
	got, err := Pull(t.Context(), store, u.host+"/team/cluster:1", Access{}, func(string) { lines++ })
	check(t, err)
	if got.Digest != img.Digest || lines <= len(img.Blobs()) {
		t.Errorf("pulled %s with %d lines of progress, want %s", got.Digest, lines, img.Digest)
	}
	wantAllLayers(t, store, img)
}

func TestPullOfAContainerImageOrOfNothingNamesTheRemedy(t *testing.T) {
	u := newServer(t)
	u.pushImage("single:1", "linux/amd64")
	u.pushIndex("multi:1", "linux/amd64")
	for _, repo := range []string{"single:1", "multi:1"} {
		_, err := Pull(t.Context(), newStore(t), u.host+"/"+repo, Access{}, nil)
		wantMessage(t, err, repo, "sealer-seed build --kubernetes")
		if !errors.Is(err, image.ErrNotClusterImage) {
			t.Errorf("got %v", err)
		}
	}
	_, err := Pull(t.Context(), newStore(t), u.host+"/absent:1", Access{}, nil)
	wantMessage(t, err, "absent:1", "check the name and tag")
}

func TestLoadArchive(t *testing.T) {
	dir, img := taggedLayout(t)
	var entries []entry
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, entry{name: "./" + name, data: data})
		return err
	}))
	outside := t.TempDir()
	load := func(t *testing.T, data []byte) (*image.Store, *image.Image, error) {
		path := filepath.Join(t.TempDir(), "image.tar")
		check(t, os.WriteFile(path, data, 0o600))
		store, err := image.Open(filepath.Join(outside, "store"))
		check(t, err)
		t.Cleanup(func() { check(t, os.RemoveAll(filepath.Join(outside, "store"))) })
		got, err := loadArchive(t, store, path)
		return store, got, err
	}

	t.Run("stray entries write nothing", func(t *testing.T) {
		store, got, err := load(t, tarOf(t, slices.Concat([]entry{
			{name: "../escaped", data: []byte("x")},
			{name: filepath.Join(outside, "absolute"), data: []byte("x")},
			{name: "link", link: outside}, {name: "link/through", data: []byte("x")},
		}, entries)))
		check(t, err)
		wantAllLayers(t, store, img)
		if found, err := os.ReadDir(outside); err != nil || len(found) != 1 || got.Digest != img.Digest {
			t.Errorf("loaded %s; beside the store: %v, %v", got.Digest, found, err)
		}
	})

	layer := "./blobs/" + strings.Replace(string(img.Blobs()[0].Digest), ":", "/", 1)
	replacing := func(with entry) []byte {
		others := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.name == with.name })
		return tarOf(t, append(others, with))
	}
	for want, data := range map[string][]byte{
		"does not match its digest": replacing(entry{name: layer, data: []byte("other")}),
		"lacks blob":                replacing(entry{name: layer, link: filepath.Join(dir, layer)}),
		"holds 0 images":            replacing(entry{name: "./index.json", data: []byte("{}")}),
		"not a cluster image":       tarOf(t, []entry{{name: "manifest.json"}}),
		"not a complete":            tarOf(t, entries)[:1<<20],
	} {
		t.Run(want, func(t *testing.T) {
			_, _, err := load(t, data)
			wantMessage(t, err, "image.tar", want)
		})
	}
}
