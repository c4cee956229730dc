package source

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/sealer-seed/sealer/packaging/image"
)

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
