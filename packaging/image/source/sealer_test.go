package source

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/plan"
)

type tree = fstest.MapFS

func put(files tree, name, text string) { files[name] = &fstest.MapFile{Data: []byte(text)} }

func packed(t *testing.T, files tree) string {
	var data bytes.Buffer
	check(t, rootfs.Pack(&data, files, ""))
	return data.String()
}

func descriptor(mediaType types.MediaType, text string) string {
	return fmt.Sprintf(`{"mediaType": %q, "size": %d, "digest": %q}`, mediaType, len(text), image.DigestOf([]byte(text)))
}

func manifestOf(config, layer, extension string) string {
	return fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s], "annotations": {%q: %q}}`,
		types.OCIManifestSchema1, descriptor(types.OCIConfigJSON, config), descriptor(types.OCILayer, layer), annotationExtension, extension)
}

func hexOf(text string) string {
	return strings.TrimPrefix(string(image.DigestOf([]byte(text))), "sha256:")
}

// sealerLayer has programs, and a registry with Kubernetes and Calico.
func sealerLayer(t *testing.T) string {
	files := tree{}
	for _, name := range []string{"bin/kubeadm", "bin/kubelet", "bin/kubectl", "cri/docker.tar.gz", "etc/calico.yaml"} {
		put(files, name, name)
	}
	for _, ref := range strings.Fields("kube-apiserver:v1.34.3 kube-controller-manager:v1.34.3 kube-scheduler:v1.34.3 kube-proxy:v1.34.3 library/etcd:3 coredns/coredns:v1 pause:3 calico/node:v3") {
		config, layer := fmt.Sprintf(`{"for": %q}`, ref), string(gzipOf(t, []byte(ref)))
		manifest := manifestOf(config, layer, "")
		for _, blob := range []string{config, layer, manifest} {
			put(files, embeddedRegistry+"/blobs/sha256/"+hexOf(blob)[:2]+"/"+hexOf(blob)+"/data", blob)
		}
		put(files, embeddedRegistry+"/repositories/"+strings.Replace(ref, ":", "/_manifests/tags/", 1)+"/current/link", "sha256:"+hexOf(manifest))
	}
	return string(gzipOf(t, []byte(packed(t, files))))
}

func layoutOf(t *testing.T, config, layer, extension string) string {
	manifest, files := manifestOf(config, layer, extension), tree{}
	put(files, "index.json", `{"schemaVersion": 2, "manifests": [`+descriptor(types.OCIManifestSchema1, manifest)+`]}`)
	for _, blob := range []string{config, layer, manifest} {
		put(files, "blobs/sha256/"+hexOf(blob), blob)
	}
	return packed(t, files)
}

type rawManifest string

func (m rawManifest) RawManifest() ([]byte, error) { return []byte(m), nil }

const (
	oldConfig = `{"architecture": "amd64", "spec": {"layers": [{"id": "a"}], ` +
		`"image_config": {"cmd": {"parent": ["kubectl apply -f application/apps/calico/calico.yaml"]}}}}`
	newConfig    = `{"architecture": "amd64", "os": "linux"}`
	newExtension = `{"type": "kube-installer", "applications": [{"name": "calico", "type": "kube", "files": ["calico.yaml.tmpl"]}], "launch": {"app_names": ["calico"]}}`
)

func TestSealersImagesAreConvertedFromEveryForm(t *testing.T) {
	u, o := newUpstream(t)
	o.Progress, o.ExtraImages = func(string) {}, nil
	store, layer := newStore(t), sealerLayer(t)
	pull := func(config, extension string) (*image.Image, error) {
		ref := u.ref("sealer:1")
		for _, blob := range []string{config, layer} {
			check(t, remote.WriteLayer(ref.Context(), static.NewLayer([]byte(blob), types.OCILayer)))
		}
		check(t, remote.Put(ref, rawManifest(manifestOf(config, layer, extension))))
		return PullSealer(t.Context(), store, ref.String(), o)
	}
	load := func(archive string) (*image.Image, error) {
		path := filepath.Join(t.TempDir(), "saved.tar")
		check(t, os.WriteFile(path, []byte(archive), 0o600))
		img, _, err := LoadSealer(t.Context(), store, path, o)
		return img, err
	}
	wantConverted := func(img *image.Image, err error) {
		t.Helper()
		check(t, err)
		spec := plan.Spec{Image: img.Describe("")}
		got, _ := json.Marshal([]any{img.Kubernetes, img.EtcdTag, spec.Image.Extras, img.Product.Network, spec.Commands()[0].Text})
		if want := `["v1.34.3","3",["sea.hub:5000/calico/node:v3"],true,"kubectl apply -f application/apps/calico/calico.yaml"]`; string(
			got,
		) != want {
			t.Errorf("got %s, want %s", got, want)
		}
		files, _ := img.Rootfs("amd64")
		var content bytes.Buffer
		check(t, store.Extract(files, &content))
		names, err := listTar(io.NewSectionReader(bytes.NewReader(content.Bytes()), 0, int64(content.Len())))
		left := slices.Collect(maps.Keys(names))
		if err != nil || !slices.Equal(left, []string{"etc/calico.yaml"}) || len(img.Files("amd64")) != 12 {
			t.Errorf("its own files are %v, of %d in all: %v", left, len(img.Files("amd64")), err)
		}
	}
	saved, several := layoutOf(t, newConfig, layer, newExtension), tree{}
	put(several, "Metadata", "acme:1")
	put(several, "id.tar", saved)
	wantConverted(pull(oldConfig, ""))
	wantConverted(pull(newConfig, newExtension))
	wantConverted(load(saved))
	wantConverted(load(packed(t, several)))

	for extension, why := range map[string]string{
		"": "not a cluster image",
		`{"labels": {"cluster.alpha.sealer.io/cluster-runtime-type": "k0s"}}`: `installs "k0s"`,
	} {
		_, err := pull(newConfig, extension)
		wantMessage(t, err, why)
	}
	apps, err := pull(newConfig, strings.Replace(newExtension, "kube-installer", "app-installer", 1))
	check(t, err)
	if held := apps.Describe(""); !apps.AppsAlone() || len(held.Extras) != 8 || len(apps.Files("amd64")) != 1 {
		t.Errorf("an image of apps alone became %+v, with the files %v", held, apps.Files("amd64"))
	}
	_, err = load(layoutOf(t, newConfig, string(gzipOf(t, []byte(packed(t, tree{})))), newExtension))
	wantMessage(t, err, "no bin/kubeadm")
}

func TestConvertedAppsRunWhatSealerRanAndWhereItDid(t *testing.T) {
	for app, want := range map[string]string{
		`"type": "shell", "files": ["net.sh"]`:                    "/: bash @/net.sh",
		`"type": "shell", "launchfiles": ["/a.sh", "/b c.sh"]`:    "/: bash @/a.sh; /: bash '@/b c.sh'",
		`"type": "kube", "files": ["/a.yaml", "/more/b.yaml"]`:    "/: kubectl apply -f @/a.yaml -f @/more/b.yaml",
		`"type": "kube", "launchfiles": ["context/a.yaml"]`:       "/: kubectl apply -f @",
		`"type": "helm", "files": ["My_App"]`:                     "/: helm upgrade --install my-app @",
		`"type": "kube", "cmds": ["kubectl", "apply", "-f", "a"]`: "/@/: kubectl apply -f a",
	} {
		var extension sealerExtension
		check(t, json.Unmarshal([]byte(`{"applications": [{"name": "My_App", `+app+`}], "launch": {"app_names": ["My_App"]},
			"labels": {"cluster.alpha.sealer.io/kube-cni-My_App": "true"}}`), &extension))
		var converted sealerImage
		check(t, extension.describe(&converted))
		var got []string
		for _, c := range (plan.Spec{Name: "c", Image: plan.Image{Product: converted.product}}).Commands() {
			got = append(got, strings.TrimPrefix(c.Dir, plan.RootfsDir("c"))+"/: "+c.Text)
		}
		if strings.Join(got, "; ") != strings.ReplaceAll(want, "@", "application/apps/My_App") || !converted.product.Network {
			t.Errorf("%s runs %q, want %s; as the pod network: %t", app, got, want, converted.product.Network)
		}
	}
}

func TestFilesInATempDirAskTheStoreForRoom(t *testing.T) {
	path := t.TempDir()
	store, err := image.Open(path)
	check(t, err)
	err = InTempDir(store, func(dir rootfs.Dir) error {
		// The directory stays open, and the store can no longer tell how much room there is.
		check(t, os.Rename(filepath.Join(path, "incoming"), filepath.Join(path, "moved")))
		return dir.WriteText("a", "text")
	})
	wantMessage(t, err, "measure the free space")
}

func FuzzSavedImage(f *testing.F) {
	var saved bytes.Buffer
	files := tree{}
	put(files, "Metadata", `{"a:1": {"manifests": [{"id": "b"}]}}`)
	put(files, "b.yaml", oldConfig)
	if err := rootfs.Pack(&saved, files, ""); err != nil {
		f.Fatal(err)
	}
	f.Add(saved.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		platforms, _, err := savedPlatforms(t.Context(), nil, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		if err == nil && slices.ContainsFunc(platforms, func(p sealerImage) bool { return p.arch == "" || p.unpack == nil }) {
			t.Fatalf("%+v", platforms)
		}
	})
}
