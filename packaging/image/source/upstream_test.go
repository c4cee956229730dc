package source

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

var quickRetries = Access{firstBackoff: time.Millisecond}

// upstream is a loopback server with a registry under /v2/ and files elsewhere.
type upstream struct {
	t        *testing.T
	host     string
	files    map[string][]byte
	registry http.Handler
	// intercept, when set, may answer a request itself.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newServer(t *testing.T) *upstream {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	u := &upstream{t: t, files: map[string][]byte{}, registry: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewUnstartedServer(u)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	u.host = server.Listener.Addr().String()
	return u
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, found := u.files[r.URL.Path]
	if u.intercept != nil && u.intercept(w, r) {
		return
	}
	switch {
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		u.registry.ServeHTTP(w, r)
	case found:
		_, _ = w.Write(data)
	default:
		http.NotFound(w, r)
	}
}

const (
	kubeletPath    = "/dl/release/v1.34.3/bin/linux/amd64/kubelet"
	runcSumsPath   = "/gh/opencontainers/runc/releases/download/v1.3.3/runc.sha256sum"
	containerdPath = "/gh/containerd/containerd/releases/download/v2.1.5/containerd-static-2.1.5-linux-amd64.tar.gz"
)

// newUpstream serves Kubernetes v1.34.3. Each program's content is "NAME ARCH".
func newUpstream(t *testing.T) (*upstream, BuildOptions) {
	u := newServer(t)
	runcSums := "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"
	for _, arch := range []string{"amd64", "arm64"} {
		for _, program := range []string{"kubeadm", "kubelet", "kubectl"} {
			path := "/dl/release/v1.34.3/bin/linux/" + arch + "/" + program
			u.files[path] = []byte(program + " " + arch)
			u.files[path+".sha256"] = fmt.Appendf(nil, "%x", sha256.Sum256(u.files[path]))
		}
		programs := func(dir string, names ...string) (entries []entry) {
			for _, name := range names {
				entries = append(entries, entry{name: dir + name, data: []byte(name + " " + arch)})
			}
			return entries
		}
		u.serveTarball(strings.Replace(containerdPath, "amd64", arch, 1), ".sha256sum",
			programs("bin/", "containerd-stress", "containerd", "ctr", "containerd-shim-runc-v2"))
		u.serveTarball("/gh/containernetworking/plugins/releases/download/v1.9.0/cni-plugins-linux-"+arch+"-v1.9.0.tgz", ".sha256",
			programs("./", "dhcp", "bridge", "host-local", "portmap", "loopback"))
		u.files["/gh/opencontainers/runc/releases/download/v1.3.3/runc."+arch] = []byte("runc " + arch)
		runcSums += fmt.Sprintf("%x  runc.%s\n", sha256.Sum256([]byte("runc "+arch)), arch)
	}
	u.files[runcSumsPath] = []byte(runcSums)
	for _, repo := range []string{
		"k8s/kube-apiserver:v1.34.3", "k8s/kube-controller-manager:v1.34.3", "k8s/kube-scheduler:v1.34.3", "k8s/kube-proxy:v1.34.3",
		"k8s/etcd:3.6.14-0", "k8s/coredns/coredns:v1.12.1", "k8s/pause:3.10.1", "library/busybox:lab",
	} {
		u.pushIndex(repo, "windows/amd64", "linux/amd64/v3", "linux/arm64/v8", "linux/amd64")
	}
	return u, BuildOptions{
		Kubernetes: "v1.34.3", ContainerdVersion: "2.1.5", RuncVersion: "v1.3.3", CNIVersion: "1.9.0",
		KubernetesMirror: "http://" + u.host + "/dl/",
		GitHubMirror:     "http://" + u.host + "/gh",
		RegistryMirrors:  map[string]string{"registry.k8s.io": "http://" + u.host + "/k8s", "docker.io": u.host},
		ExtraImages:      []string{"busybox:lab"},
	}
}

func (u *upstream) serveTarball(path, checksumSuffix string, entries []entry) {
	u.files[path] = gzipOf(u.t, tarOf(u.t, entries))
	u.files[path+checksumSuffix] = fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(u.files[path]), path[strings.LastIndex(path, "/")+1:])
}

func (u *upstream) ref(repo string) name.Reference {
	ref, err := name.ParseReference(u.host + "/" + repo)
	check(u.t, err)
	return ref
}

// container has a base layer that all images of its platform share.
func container(t *testing.T, repo, platform string) (v1.Image, *v1.Platform) {
	p, err := v1.ParsePlatform(platform)
	check(t, err)
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: p.OS, Architecture: p.Architecture})
	check(t, err)
	img, err = mutate.AppendLayers(img,
		static.NewLayer(gzipOf(t, []byte("base "+platform)), types.DockerLayer),
		static.NewLayer(gzipOf(t, []byte(repo+" "+platform)), types.DockerLayer))
	check(t, err)
	return img, p
}

func (u *upstream) pushIndex(repo string, platforms ...string) v1.Hash {
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		img, p := container(u.t, repo, platform)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: p}})
	}
	check(u.t, remote.WriteIndex(u.ref(repo), index))
	d, err := index.Digest()
	check(u.t, err)
	return d
}

func (u *upstream) pushImage(repo, platform string) {
	img, _ := container(u.t, repo, platform)
	check(u.t, remote.Write(u.ref(repo), img))
}
