package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
)

// workbench is a working directory, and a base to add images to. Its only registry is empty.
type workbench struct {
	t     *testing.T
	dir   string
	store *image.Store
	base  *image.Image
	BuildOptions
}

func newWorkbench(t *testing.T) *workbench {
	t.Chdir(t.TempDir())
	w := &workbench{t: t, dir: t.TempDir()}
	var err error
	w.store, err = image.Open(w.dir)
	check(t, err)
	w.base, w.Architectures = imagetest.New(t, w.store, 1), []string{"amd64"}
	w.RegistryMirrors = map[string]string{"docker.io": newServer(t).host}
	return w
}

func (w *workbench) add(extras ...string) (*image.Image, error) {
	w.ExtraImages = extras
	img, err := Complete(w.t.Context(), w.store, w.base.Contents(w.Architectures), w.BuildOptions)
	if left, _ := os.ReadDir(filepath.Join(w.dir, "incoming")); len(left) > 0 {
		w.t.Errorf("%v left %v", extras, left)
	}
	return img, err
}

// wantImage wants the original's ID, and layers that hold its files.
func (w *workbench) wantImage(img *image.Image, arch, ref string, original v1.Image) image.Container {
	w.t.Helper()
	c := answering(w.t, img, arch, ref)
	id, err := original.ConfigName()
	check(w.t, err)
	config, err := original.ConfigFile()
	check(w.t, err)
	if string(c.ID()) != id.String() {
		w.t.Fatalf("%s has the ID %s, not %s", ref, c.ID(), id)
	}
	for i, want := range config.RootFS.DiffIDs {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return w.store.OpenBlob(c.Blobs[2+i].Digest) })
		check(w.t, err)
		if got, err := layer.DiffID(); got != want {
			w.t.Errorf("layer %d of %s is %s, %v", i, ref, got, err)
		}
	}
	return c
}

func randomImage(t *testing.T, arch string) v1.Image {
	img, err := random.Image(100, 2)
	check(t, err)
	config, err := img.ConfigFile()
	check(t, err)
	config.OS, config.Architecture = "linux", arch
	img, err = mutate.ConfigFile(img, config)
	check(t, err)
	return img
}

// dockerSave writes the archive as crane, ko and kaniko do, with gzipped layers.
func dockerSave(t *testing.T, path string, images map[string]v1.Image) []byte {
	byTag := map[name.Reference]v1.Image{}
	for text, img := range images {
		tag, err := name.NewTag(text)
		check(t, err)
		byTag[tag] = img
	}
	var archive bytes.Buffer
	check(t, tarball.MultiRefWrite(byTag, &archive))
	check(t, os.WriteFile(path, archive.Bytes(), 0o600))
	return archive.Bytes()
}

func tarDir(t *testing.T, dir, path string) {
	var archive bytes.Buffer
	check(t, rootfs.Pack(&archive, os.DirFS(dir), ""))
	check(t, os.WriteFile(path, archive.Bytes(), 0o600))
}

func TestImagesComeFromDockerArchivesAndTheEngine(t *testing.T) {
	w := newWorkbench(t)
	web, db, armWeb := randomImage(t, "amd64"), randomImage(t, "amd64"), randomImage(t, "arm64")
	both := dockerSave(t, "both.tar", map[string]v1.Image{"shop/web:1": web, "busybox:lab": db})
	check(t, os.WriteFile("both.tar.gz", gzipOf(t, both), 0o600))
	check(t, os.WriteFile("both.tar.zst", zstd.EncodeTo(nil, both), 0o600))
	w.SaveFromEngine = func(_ context.Context, name string, to io.Writer) error {
		_, err := to.Write(dockerSave(t, "engine.tar", map[string]v1.Image{name: web}))
		return err
	}
	for extra, want := range map[string]map[string]v1.Image{
		"docker-archive:both.tar":                      {"shop/web:1": web, "busybox:lab": db},
		"docker-archive:both.tar.gz":                   {"shop/web:1": web, "busybox:lab": db},
		"docker-archive:both.tar.zst:shop/web:1":       {"shop/web:1": web},
		"docker-archive:both.tar:docker.io/shop/web:1": {"shop/web:1": web},
		"mine:2=docker-archive:both.tar:busybox:lab":   {"mine:2": db},
		"docker-daemon:localhost:5000/web":             {"localhost:5000/web:latest": web},
	} {
		img, err := w.add(extra)
		check(t, err)
		for ref, original := range want {
			w.wantImage(img, "amd64", ref, original)
		}
		if extras := slices.DeleteFunc(
			img.Describe("").Extras,
			func(ref string) bool { return strings.HasSuffix(ref, ":lab") },
		); len(
			extras,
		) != 1 {
			t.Errorf("%s added %v", extra, extras)
		}
	}

	// The name alone, as a Kubefile's manifest gives it, needs no registry beside the archive.
	dockerSave(t, "arm.tar", map[string]v1.Image{"shop/web:1": armWeb})
	w.Architectures = []string{"amd64", "arm64"}
	_, err := w.add("docker-archive:arm.tar")
	wantMessage(t, err, "arm.tar", "shop/web:1", "not linux/amd64", "--arch")
	img, err := w.add("shop/web:1", "docker-archive:both.tar:shop/web:1", "docker-archive:arm.tar")
	check(t, err)
	w.wantImage(img, "amd64", "shop/web:1", web)
	w.wantImage(img, "arm64", "shop/web:1", armWeb)
}

func TestKubernetesOwnImagesComeFromAnArchiveUnlessTheBaseHasThem(t *testing.T) {
	w := newWorkbench(t)
	_, o := newUpstream(t)
	r, err := Requirements(o)
	check(t, err)
	saved := map[string]v1.Image{}
	for _, ref := range r.Containers {
		saved[ref] = randomImage(t, "amd64")
	}
	dockerSave(t, "k8s.tar", saved)
	o.Architectures, o.ExtraImages = w.Architectures, []string{"docker-archive:k8s.tar"}
	o.RegistryMirrors["registry.k8s.io"] += "/nothing"
	img, err := Build(t.Context(), w.store, o)
	check(t, err)
	for ref, original := range saved {
		if w.wantImage(img, "amd64", ref, original).Extra {
			t.Errorf("%s is an extra", ref)
		}
	}

	dockerSave(t, "pause.tar", map[string]v1.Image{"registry.k8s.io/pause:3.10.1": randomImage(t, "amd64")})
	var notes string
	w.base, w.Progress = img, func(line string) { notes += line }
	again, err := w.add("docker-archive:pause.tar")
	if err != nil || again.Digest != img.Digest || !strings.Contains(notes, "pause:3.10.1 is left out") {
		t.Errorf("got %v, %v, with the notes %s", again, err, notes)
	}
}

func TestImagesComeFromOCILayoutsWithTheirDigests(t *testing.T) {
	w := newWorkbench(t)
	amd, arm, single := randomImage(t, "amd64"), randomImage(t, "arm64"), randomImage(t, "amd64")
	index := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: amd, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}},
		mutate.IndexAddendum{Add: arm, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}})
	pin, err := index.Digest()
	check(t, err)
	dir, err := layout.Write("layout", empty.Index)
	check(t, err)
	// These are the annotations of containerd and Docker, of Podman, and of skopeo.
	check(t, dir.AppendIndex(index, layout.WithAnnotations(map[string]string{
		annotationImageName: "docker.io/shop/web:1", oci.AnnotationRefName: "1",
	})))
	check(t, dir.AppendImage(single, layout.WithAnnotations(map[string]string{oci.AnnotationRefName: "localhost/db:2"})))
	check(t, dir.AppendImage(single, layout.WithAnnotations(map[string]string{oci.AnnotationRefName: "v3"})))
	// An engine saves only the platforms that it has pulled.
	armManifest, err := arm.Digest()
	check(t, err)
	check(t, dir.RemoveBlob(armManifest))
	tarDir(t, "layout", "layout.tar")

	for _, from := range []string{"oci:layout", "oci-archive:layout.tar", "docker-archive:layout.tar"} {
		img, err := w.add(from, "cache:3="+from+":v3", "shop/web:1@"+pin.String())
		check(t, err)
		w.wantImage(img, "amd64", "shop/web:1", amd)
		w.wantImage(img, "amd64", "shop/web:1@"+pin.String(), amd)
		w.wantImage(img, "amd64", "localhost/db:2", single)
		w.wantImage(img, "amd64", "cache:3", single)
	}
	for extra, want := range map[string]string{
		"oci:layout:v3":                        "write NAME:TAG=oci:layout:v3",
		"oci:layout:v4":                        `only docker.io/shop/web:1, localhost/db:2, "v3"`,
		"x=oci:layout":                         "two different images",
		"x@" + pin.String() + "=oci:layout:v3": "another digest",
		"oci:layout.tar":                       "write oci-archive:PATH",
		"oci-archive:layout":                   "write oci:PATH",
	} {
		_, err := w.add(extra)
		wantMessage(t, err, want)
	}
	w.Architectures = []string{"amd64", "arm64"}
	_, err = w.add("oci:layout:1")
	wantMessage(t, err, "shop/web:1 for linux/arm64", "leave arm64 out of --arch")
}

func TestAClassicDockerArchiveIsVerified(t *testing.T) {
	w := newWorkbench(t)
	layer := tarOf(t, []entry{{name: "file", data: []byte("content")}})
	config := fmt.Appendf(nil, `{"os":"linux","architecture":"amd64","rootfs":{"diff_ids":[%q]}}`, image.DigestOf(layer))
	configName := strings.TrimPrefix(string(image.DigestOf(config)), "sha256:") + ".json"
	sound := tarOf(t, []entry{
		{name: configName, data: config}, {name: "a/layer.tar", data: layer}, {name: "b/layer.tar", link: "../a/layer.tar"},
		{name: "manifest.json", data: fmt.Appendf(nil, `[{"Config":%q,"RepoTags":null,"Layers":["b/layer.tar"]}]`, configName)},
	})
	add := func(archive []byte) (*image.Image, error) {
		check(t, os.WriteFile("web.tar", archive, 0o600))
		return w.add("web:1=docker-archive:web.tar:@0")
	}
	img, err := add(sound)
	check(t, err)
	if got := answering(t, img, "amd64", "web:1").ID(); got != image.DigestOf(config) {
		t.Errorf("its ID is %s", got)
	}
	_, cluster := save(t, w.store, w.base, nil)
	for want, archive := range map[string][]byte{
		"layer.tar: content does not match": bytes.Replace(sound, []byte("content"), []byte("contenu"), 1),
		"config: content does not match":    bytes.Replace(sound, []byte("linux"), []byte("linuy"), 1),
		"not a complete tar":                sound[:1600],
		"unexpected EOF":                    gzipOf(t, sound)[:100],
		"not `docker export`":               layer,
		"holds a cluster image":             cluster,
	} {
		_, err := add(archive)
		wantMessage(t, err, "web.tar", want)
	}
}
