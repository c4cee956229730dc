package mirror

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

func TestMaterialsAreServedAtUpstreamsPaths(t *testing.T) {
	blob := materials.Blob{Path: filepath.Join(t.TempDir(), "blob"), Size: 7, Digest: digest.FromString("payload")}
	if err := os.WriteFile(blob.Path, []byte("payload"), 0o644); err != nil {
		t.Fatal(err)
	}
	release := materials.Release{Version: "1.0.0", Blob: blob}
	amd64 := &materials.Set{
		Kubernetes: "v1.34.3",
		Arch:       "amd64",
		Binaries:   map[string]materials.Blob{"kubelet": blob},
		Containerd: release,
		Runc:       release,
		CNI:        release,
		Helm:       release,
		Images: []materials.Image{
			{Repository: "coredns/coredns", Tag: "v1.12.1", Arch: "amd64", Layers: []materials.Blob{blob}},
			{Repository: "kube-proxy", Tag: "v1.34.3"},
		},
	}
	arm64 := &materials.Set{Kubernetes: "v1.34.3", Arch: "arm64", Containerd: release, Runc: release, CNI: release, Helm: release,
		Images: []materials.Image{{Repository: "coredns/coredns", Tag: "v1.12.1", Arch: "arm64"}}}
	m, err := Serve(t.Context(), amd64, arm64)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()

	sum := blob.Digest.Encoded()
	for _, c := range []struct {
		method, path string
		status       int
		body         string
	}{
		{"GET", "/release/v1.34.3/bin/linux/amd64/kubelet", 200, "payload"},
		{"GET", "/release/v1.34.3/bin/linux/amd64/kubelet.sha256", 200, sum},
		{"GET", "/release/v1.34.3/bin/linux/arm64/kubelet", 404, ""},
		{"GET", "/release/v1.34.2/bin/linux/amd64/kubelet", 404, ""},
		{"GET", "/containerd/containerd/releases/download/v1.0.0/containerd-static-1.0.0-linux-amd64.tar.gz", 200, "payload"},
		{"GET", "/containerd/containerd/releases/download/v1.0.0/containerd-static-1.0.0-linux-amd64.tar.gz.sha256sum", 200, sum + "  containerd-static-1.0.0-linux-amd64.tar.gz\n"},
		{"GET", "/opencontainers/runc/releases/download/v1.0.0/runc.sha256sum", 200, sum + "  runc.amd64\n" + sum + "  runc.arm64\n"},
		{"GET", "/containernetworking/plugins/releases/download/v1.0.0/cni-plugins-linux-amd64-v1.0.0.tgz.sha256", 200, sum},
		{"GET", "/v2/", 200, "{}"},
		{"GET", "/containerd/containerd/releases/download/v2.0.0/containerd-static-2.0.0-linux-amd64.tar.gz", 404, ""},
		{"GET", "/v2/coredns/coredns/manifests/v1.12.1", 200, `"architecture":"amd64"`},
		{"GET", "/v2/coredns/coredns/manifests/v1.12.1", 200, `"architecture":"arm64"`},
		{"GET", "/v2/coredns/coredns/manifests/v9", 404, "MANIFEST_UNKNOWN"},
		{"GET", "/v2/coredns/coredns/manifests/sha256:" + sum, 404, "MANIFEST_UNKNOWN"},
		{"GET", "/v2/coredns/coredns/blobs/sha256:" + sum, 200, "payload"},
		{"GET", "/v2/kube-proxy/manifests/v1.34.2", 404, "MANIFEST_UNKNOWN"},
		{"GET", "/v2/nginx/manifests/latest", 404, "NAME_UNKNOWN"},
		{"PUT", "/v2/kube-proxy/manifests/v1.34.3", 405, ""},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, m.url+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		if err != nil || reply.StatusCode != c.status || !strings.Contains(string(body), c.body) {
			t.Errorf("%s %s: got %d %q, %v; want %d %q", c.method, c.path, reply.StatusCode, body, err, c.status, c.body)
		}
		pulled := c.status == http.StatusOK && pullPath.MatchString(c.path)
		if got := reply.Header.Get("Docker-Content-Digest"); (pulled || got != "") && got != digest.FromBytes(body).String() {
			t.Errorf("%s: the digest header %q is not the body's", c.path, got)
		}
	}
}
