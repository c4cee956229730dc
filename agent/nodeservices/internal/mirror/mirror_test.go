package mirror

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

type fixture struct {
	*Mirror
	t            *testing.T
	address, dir string
	store        *image.Store
	img          *image.Image
}

func start(t *testing.T) fixture {
	f := fixture{Mirror: New(slog.New(slog.DiscardHandler)), t: t, dir: t.TempDir()}
	f.arch = "amd64"
	var err error
	f.store, err = image.Open(f.dir)
	check(t, err)
	f.img = imagetest.New(t, f.store, 1)
	f.SetSource(f.dir, string(f.img.Digest))
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	f.address = l.Addr().String()
	done := make(chan error)
	go func() { done <- f.Serve(t.Context(), l) }()
	t.Cleanup(func() { <-done })
	return f
}

func (f fixture) request(method, path string, header http.Header) (int, http.Header, []byte) {
	f.t.Helper()
	req, err := http.NewRequest(method, "http://"+f.address+path, nil)
	check(f.t, err)
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	check(f.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(f.t, err)
	return resp.StatusCode, resp.Header, body
}

func (f fixture) expect(path string, want int) {
	f.t.Helper()
	if got, _, _ := f.request(http.MethodGet, path, nil); got != want {
		f.t.Errorf("GET %s = %d, want %d", path, got, want)
	}
}

func pause(img *image.Image, arch string) image.Container {
	return img.Containers(arch, plan.Worker)[0]
}

const pauseTag = "/v2/pause/manifests/3.10.1"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRegistryClientPullsEveryContainer(t *testing.T) {
	f := start(t)
	for _, c := range f.img.Containers("amd64", plan.Master) {
		_, tagged, _ := strings.Cut(c.Reference, "/")
		path, _, _ := strings.Cut(tagged, ":")
		for _, text := range []string{tagged, path + "@" + string(c.Manifest)} {
			ref, err := name.ParseReference(f.address + "/" + text)
			check(t, err)
			head, err := remote.Head(ref)
			check(t, err)
			if head.Digest.String() != string(c.Manifest) || string(head.MediaType) != c.MediaType || head.Size != c.Blobs[0].Size {
				t.Errorf("HEAD %s = %+v", text, head)
			}
			pulled, err := remote.Image(ref)
			check(t, err)
			layers, err := pulled.Layers()
			check(t, err)
			if config, err := pulled.ConfigFile(); err != nil || config.Architecture != "amd64" || len(layers) != len(c.Blobs)-2 {
				t.Fatalf("%s: config %+v, %d layers, %v", text, config, len(layers), err)
			}
			for _, layer := range layers {
				r, err := layer.Compressed()
				check(t, err)
				_, err = io.Copy(io.Discard, r) // The client verifies the digest.
				check(t, err)
				r.Close()
			}
		}
	}
}

func TestAnImageIsPulledByTheDigestOfItsIndex(t *testing.T) {
	f := start(t)
	img, index := imagetest.WithIndex(t, f.store, f.img)
	f.SetSource(f.dir, string(img.Digest))
	f.expect("/v2/library/busybox/manifests/"+string(index)+"?ns=docker.io", http.StatusOK)
	f.expect("/v2/pause/manifests/"+string(index), http.StatusNotFound)
	ref, err := name.ParseReference(f.address + "/library/busybox:lab@" + string(index))
	check(t, err)
	pulled, err := remote.Image(ref) // The client verifies the index, and chooses amd64.
	check(t, err)
	if config, err := pulled.ConfigFile(); err != nil || config.Architecture != "amd64" {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestBlobRangesAndHeads(t *testing.T) {
	f := start(t)
	layer := pause(f.img, "amd64").Blobs[2]
	whole, err := f.store.ReadChunkInto(new(image.ChunkBuffer), layer, 0)
	check(t, err)
	path := "/v2/pause/blobs/" + string(layer.Digest) + "?ns=registry.k8s.io"
	status, _, body := f.request(http.MethodGet, path, http.Header{"Range": {"bytes=700-"}})
	if status != http.StatusPartialContent || string(body) != string(whole[700:]) {
		t.Errorf("range: status %d, %d bytes", status, len(body))
	}
	_, header, _ := f.request(http.MethodHead, path, nil)
	if header.Get("Content-Length") != strconv.Itoa(len(whole)) || header.Get("Docker-Content-Digest") != string(layer.Digest) {
		t.Errorf("HEAD gave %v", header)
	}
}

func TestOnlyThisArchitecturesContainersAreServed(t *testing.T) {
	f := start(t)
	f.expect(pauseTag+"?ns=registry.k8s.io", http.StatusOK)
	f.expect("/v2/library/busybox/manifests/lab?ns=docker.io", http.StatusOK)
	for _, path := range []string{
		pauseTag + "?ns=docker.io",
		"/v2/pause/manifests/latest",
		"/v2/pause/manifests/" + string(pause(f.img, "arm64").Manifest),
		"/v2/pause/blobs/" + string(pause(f.img, "arm64").Blobs[2].Digest),
		"/v2/pause/blobs/" + string(f.img.Files("amd64")[0].Blob.Digest),
		"/v2/pause/blobs/" + string(f.img.Digest),
		"/v2/etcd/blobs/" + string(pause(f.img, "amd64").Blobs[1].Digest),
		"/v2/_catalog",
	} {
		f.expect(path, http.StatusNotFound)
	}
	if status, _, _ := f.request(http.MethodPut, pauseTag, nil); status != http.StatusMethodNotAllowed {
		t.Errorf("PUT = %d", status)
	}
}

func TestMirrorFollowsTheStore(t *testing.T) {
	f := start(t)
	dir := filepath.Join(t.TempDir(), "store")
	f.SetSource(dir, string(f.img.Digest))
	f.expect(pauseTag, http.StatusNotFound)
	if _, err := os.Stat(dir); err == nil {
		t.Error("the mirror made the store")
	}
	store, err := image.Open(dir)
	check(t, err)
	for {
		missing, err := store.MissingMetadata(f.img.Digest)
		check(t, err)
		if len(missing) == 0 {
			break
		}
		data, err := f.store.ReadMetadata(missing[0])
		check(t, err)
		check(t, store.PutMetadata(missing[0], data))
	}
	for _, b := range pause(f.img, "amd64").Blobs {
		f.expect(pauseTag, http.StatusNotFound)
		data, err := f.store.ReadChunkInto(new(image.ChunkBuffer), b, 0)
		check(t, err)
		check(t, store.WriteChunk(b, 0, data))
	}
	f.expect(pauseTag, http.StatusOK)

	next := imagetest.New(t, store, 2)
	f.SetSource(dir, string(next.Digest))
	if _, _, body := f.request(http.MethodGet, pauseTag, nil); image.DigestOf(body) != pause(next, "amd64").Manifest {
		t.Errorf("after a change of image the tag gave %s", body)
	}
}
