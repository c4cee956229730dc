package source

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// wantContainer wants an extra image byte for byte, and any other with the same config and files in zstd layers.
func wantContainer(t *testing.T, store *image.Store, c image.Container, original v1.Image) {
	t.Helper()
	published, err := original.Digest()
	check(t, err)
	if c.Extra {
		if string(c.Manifest) != published.String() {
			t.Errorf("%s has the manifest %s, not %s", c.Reference, c.Manifest, published)
		}
		return
	}
	read := func(d v1.Hash) []byte {
		data, err := store.ReadMetadata(image.Digest(d.String()))
		check(t, err)
		return data
	}
	own, err := v1.NewHash(string(c.Manifest))
	check(t, err)
	got, err := v1.ParseManifest(bytes.NewReader(read(own)))
	check(t, err)
	want, err := original.Manifest()
	check(t, err)
	if got.Config.Digest != want.Config.Digest || got.Annotations[annotationOrigin] != published.String() {
		t.Errorf("%s has the manifest %+v", c.Reference, got)
	}
	for i, layer := range want.Layers {
		files, err := zstd.DecodeTo(nil, read(got.Layers[i].Digest))
		check(t, err)
		if string(image.DigestOf(gzipOf(t, files))) != layer.Digest.String() || got.Layers[i].MediaType != types.OCILayerZStd {
			t.Errorf("layer %d of %s is a %s of %q", i, c.Reference, got.Layers[i].MediaType, files)
		}
	}
}

func TestBuildTwoArchitectures(t *testing.T) {
	u, o := newUpstream(t)
	var blobRequests atomic.Int32
	u.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/blobs/") {
			blobRequests.Add(1)
		}
		return false
	}
	var lines []string
	o.Progress = func(line string) { lines = append(lines, line) }
	store := newStore(t)
	img, err := Build(t.Context(), store, o)
	check(t, err)
	wantAllLayers(t, store, img)
	if got := []string{
		img.Kubernetes,
		img.EtcdTag,
		img.CoreDNSTag,
		img.PauseTag,
	}; !slices.Equal(
		got,
		[]string{"v1.34.3", "3.6.14-0", "v1.12.1", "3.10.1"},
	) {
		t.Errorf("versions %v", got)
	}
	if !slices.Contains(lines, "pulling docker.io/library/busybox:lab") {
		t.Errorf("progress %q", lines)
	}

	for arch, platform := range map[string]string{"amd64": "linux/amd64", "arm64": "linux/arm64/v8"} {
		var names []string
		for _, f := range img.Files(arch) {
			var program strings.Builder
			check(t, store.Extract(f, &program))
			if program.String() != f.Name+" "+arch {
				t.Errorf("%s for %s holds %q", f.Name, arch, program.String())
			}
			names = append(names, f.Name)
		}
		got := strings.Join(names, " ")
		if got != "containerd containerd-shim-runc-v2 ctr runc kubeadm kubectl kubelet bridge host-local loopback portmap" {
			t.Errorf("programs for %s: %s", arch, got)
		}
		containers := img.Containers(arch, plan.Master)
		if len(containers) != 8 {
			t.Fatalf("containers for %s: %v", arch, containers)
		}
		for _, c := range containers {
			original, _ := container(t, strings.NewReplacer("registry.k8s.io", "k8s", "docker.io/", "").Replace(c.Reference), platform)
			if c.Extra != strings.Contains(c.Reference, "busybox") || (c.Index() != "") != c.Extra {
				t.Fatalf("for %s: %+v", arch, c)
			}
			wantContainer(t, store, c, original)
		}
	}
	// For each architecture: 11 programs, the base layer in both forms, and 3 more blobs for each of 8 images. Then the extra's index.
	if got := len(img.Blobs()); got != 2*(11+2+3*8)+1 {
		t.Errorf("%d layers", got)
	}

	if blobRequests.Swap(0) != 2*(1+2*8) {
		t.Error("a shared layer was fetched more than once")
	}
	again, err := Build(t.Context(), store, o)
	check(t, err)
	if again.Digest != img.Digest || blobRequests.Load() != 0 {
		t.Errorf("a second build gave %s, not %s, and fetched %d blobs", again.Digest, img.Digest, blobRequests.Load())
	}
	if entries, err := store.List(); err != nil || len(entries) != 0 {
		t.Errorf("tags %v, %v", entries, err)
	}
}

func TestBuildFailuresNameTheThingAndTheRemedy(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*upstream, *BuildOptions)
		want  []string
	}{
		"bad checksum": {
			func(u *upstream, _ *BuildOptions) { u.files[kubeletPath] = []byte("other") },
			[]string{kubeletPath, "its checksum is", "--kubernetes-mirror"},
		},
		"unknown version": {
			func(_ *upstream, o *BuildOptions) { o.CNIVersion = "9.9.9" },
			[]string{"-v9.9.9.tgz", "404", "--cni-version"},
		},
		"no checksum for the architecture": {
			func(u *upstream, _ *BuildOptions) {
				u.files[runcSumsPath] = []byte(strings.ReplaceAll(string(u.files[runcSumsPath]), "arm64", "s390x"))
			},
			[]string{runcSumsPath, "no SHA-256 checksum for runc.arm64"},
		},
		"oversized checksum file": {
			func(u *upstream, _ *BuildOptions) { u.files[runcSumsPath] = make([]byte, maxChecksumSize+1) },
			[]string{runcSumsPath, "over the limit"},
		},
		"links and escaping names in a tarball": {
			func(u *upstream, _ *BuildOptions) {
				u.serveTarball(containerdPath, ".sha256sum", []entry{
					{name: "bin/containerd", link: "ctr"}, {name: "../bin/ctr", data: []byte("x")}, {name: "bin/containerd-shim-runc-v2", data: []byte("x")},
				})
			},
			[]string{containerdPath, "no regular file bin/containerd, bin/ctr"},
		},
		"missing container image": {
			func(_ *upstream, o *BuildOptions) { o.ExtraImages = []string{"absent"} },
			[]string{"docker.io/library/absent:latest", "--registry-mirror"},
		},
		"index without the architecture": {
			func(u *upstream, _ *BuildOptions) { u.pushIndex("library/busybox:lab", "linux/amd64") },
			[]string{"busybox:lab", "not linux/arm64", "--arch"},
		},
		"image of another architecture": {
			func(u *upstream, _ *BuildOptions) { u.pushImage("k8s/pause:3.10.1", "linux/arm64") },
			[]string{"pause:3.10.1", "not linux/amd64"},
		},
		"damaged container layer": {
			func(u *upstream, _ *BuildOptions) {
				u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
					hit := strings.HasSuffix(r.URL.Path, string(image.DigestOf(gzipOf(t, []byte("base linux/amd64")))))
					if hit {
						_, _ = w.Write(gzipOf(t, []byte("evil linux/amd64")))
					}
					return hit
				}
			},
			[]string{"pull ", "checksum"},
		},
		"https mirror that speaks plain HTTP": {
			func(u *upstream, o *BuildOptions) { o.RegistryMirrors["docker.io"] = "https://" + u.host },
			[]string{"write a mirror with http://"},
		},
		"mirror with credentials": {
			func(u *upstream, o *BuildOptions) { o.GitHubMirror = "http://secret:secret@" + u.host + "/absent" },
			[]string{"/absent/", "--github-mirror"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			u, o := newUpstream(t)
			c.spoil(u, &o)
			o.Access = quickRetries
			_, err := Build(t.Context(), newStore(t), o)
			wantMessage(t, err, c.want...)
			if strings.Contains(err.Error(), "secret") {
				t.Errorf("the error holds a credential: %v", err)
			}
		})
	}
}

func TestCancelledBuild(t *testing.T) {
	_, o := newUpstream(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Progress = func(string) { cancel() }
	if _, err := Build(ctx, newStore(t), o); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
