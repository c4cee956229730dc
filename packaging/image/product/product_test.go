package product

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func filesOf(texts map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

// workshop builds on a made-up base, and reaches no network.
type workshop struct {
	store *image.Store
	base  *image.Image
	Options
}

func newWorkshop(t *testing.T) *workshop {
	store, err := image.Open(t.TempDir())
	check(t, err)
	w := &workshop{store: store, base: imagetest.New(t, store, 1)}
	w.Context, w.Progress = t.TempDir(), func(string) {}
	w.KubernetesMirror, w.GitHubMirror, w.HelmMirror = "http://127.0.0.1:1", "http://127.0.0.1:1", "http://127.0.0.1:1"
	w.Base = func(context.Context, string) (*image.Image, error) { return w.base, nil }
	check(t, os.CopyFS(w.Context, filesOf(map[string]string{"a.yaml": "", "tree/b.sh": "", "amd64/tool": "", "arm64/tool": ""})))
	return w
}

func (w *workshop) build(t *testing.T, text string) (*image.Image, error) {
	instructions, err := kubefile.Parse("K", []byte("FROM base\n"+text))
	check(t, err)
	return Build(t.Context(), w.store, instructions, w.Options)
}

func (w *workshop) files(t *testing.T, img *image.Image) (names []string) {
	layer, _ := img.Rootfs("amd64")
	check(t, source.InTempDir(w.store, func(dir rootfs.Dir) error {
		check(t, w.store.Stream(layer, dir.Unpack))
		return fs.WalkDir(dir.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if !entry.IsDir() {
				names = append(names, name)
			}
			return err
		})
	}))
	return names
}

func TestCopyPlacesFilesAsSealerDid(t *testing.T) {
	w := newWorkshop(t)
	w.AllowRun = true
	for text, want := range map[string]string{
		"COPY a.yaml manifests": "manifests/a.yaml", "COPY *.yaml .": "a.yaml", "COPY a.yaml /etc/b.yaml": "etc/b.yaml",
		"COPY tree x": "x/tree/b.sh", "COPY tree x/tree": "x/tree/b.sh", "COPY tree/ x": "x/b.sh", "COPY ${ARCH}/tool bin": "bin/tool",
		"APP shop local://tree/b.sh": "application/apps/shop/b.sh", "ARG N=made\nRUN touch $N": "made",
		// An instruction that came with sealer 0.9 brings buildah's rules.
		"ENV A=1\nCOPY tree x": "x/b.sh", "COPY tree .\nCMDS ls": "b.sh", "COPY tree x/tree\nCMDS ls": "x/tree/b.sh",
		"COPY a.yaml etc/settings\nCMDS ls": "etc/settings", "COPY a.yaml manifests\nCMDS ls": "manifests/a.yaml",
		"COPY /a.yaml x/\nCMDS ls": "x/a.yaml", "COPY ${Dir:-tree} x\nCMDS ls": "x/b.sh", "APP shop local://tree": "application/apps/shop/b.sh",
		"RUN touch manifests\nCOPY a.yaml manifests": "manifests/a.yaml",
	} {
		img, err := w.build(t, text)
		check(t, err)
		equal(t, w.files(t, img), []string{want})
		equal(t, img.Describe("").Core, w.base.Describe("").Core)
	}
}

func TestAKubefileBuildsOnAnother(t *testing.T) {
	w := newWorkshop(t)
	var err error
	w.base, err = w.build(t, "ENV A=1\nCMD first\nAPP one a.yaml\nLAUNCH one")
	check(t, err)
	img, err := w.build(t, "ENV B=${A}2\nCMD second $B\nCOPY tree .")
	check(t, err)
	var commands []string
	for _, c := range (plan.Spec{Image: img.Describe("")}).Commands() {
		commands = append(commands, c.Text+" with "+c.Env["B"])
	}
	equal(t, commands, []string{"first with 12", "second $B with 12", "kubectl apply -f application/apps/one/a.yaml with 12"})
	equal(t, w.files(t, img), []string{"application/apps/one/a.yaml", "b.sh"})
}

func TestWhatCannotBeBuiltIsRefused(t *testing.T) {
	w := newWorkshop(t)
	check(t, os.Symlink(t.TempDir(), w.Context+"/outside"))
	for text, want := range map[string]string{
		"RUN true": "--allow-run", "COPY missing x": "K:2: COPY: the context", "COPY a.yaml ../x": "outside the image", "COPY outside x": `has no "outside"`,
		"COPY ../a x": `has no "../a"`, "APP a https://example.com/a.yaml": "download it first", "LAUNCH none": "no APP", "KUBEVERSION <1.2": "the base has",
	} {
		_, err := w.build(t, text)
		wantError(t, err, want)
	}
}

func TestImagesAreFoundInListsManifestsAndCharts(t *testing.T) {
	var notes []string
	found, err := discover(filesOf(map[string]string{
		"manifests/imageList":       "\ufeff# ours\r\n listed:1 # why\r\n",
		"manifests/a.yaml.tmpl":     "containers: [{image: 'quay.io/a/b:{{ .Tag }}'}, {image: '$X'}, {image: sea.hub:5000/library/listed:1}]",
		"charts/c/Chart.yaml":       "{apiVersion: v2, name: shop, version: 1.0.0}",
		"charts/c/values.yaml":      "{tag: '3', extra: false}",
		"charts/c/templates/a.yaml": "image: charted:{{ .Values.tag }}\nhost: {{ required \"give it\" .Values.host }}\n{{ if .Values.extra }}x: {image: unused}{{ end }}",
		"etc/unused.yaml":           "image: unused",
	}), nil, plan.Spec{Image: plan.Image{Product: plan.Product{Env: map[string]string{"Tag": "2"}}}}, func(note string) {
		notes = append(notes, note)
	})
	check(t, err)
	missing, err := found.missingFrom(nil)
	check(t, err)
	equal(t, missing, []string{"docker.io/library/charted:3", "docker.io/library/listed:1", "quay.io/a/b:2"})
	equal(t, slices.Collect(maps.Keys(found.charts)), []string{"shop"})
	equal(t, len(notes), 1)

	delete(found.images, "docker.io/library/listed:1")
	_, err = found.missingFrom(nil)
	wantError(t, err, "put its real name in imageList")
}

func TestConfigs(t *testing.T) {
	files := filesOf(map[string]string{
		"etc/a.yaml.tmpl": "keep: {{ .A }}\nlist: [1, 2]\n---\nother: 1\n", "secret.yaml": "kind: Secret\n---\nkind: Pod\n",
	})
	spec := plan.Spec{Settings: plan.Settings{Env: map[string]string{"A": "<a>"}}}
	spec.Env["TOKEN"], spec.EnvFrom = "t", plan.EnvSources{"TOKEN": {FromEnv: "T"}}
	for want, c := range map[string]plan.Config{
		"x":               {Path: "etc/a.yaml", Data: "x"},
		"t {{ .Values }}": {Path: "etc/a.yaml", Data: "{{ .TOKEN }} {{ .Values }}"},
		"keep: <a>\nlist:\n- 3\n---\nlist:\n- 3\nother: 1\n": {Path: "etc/a.yaml", Data: "list: [3]", Merge: true},
		"eyJhIjoxfQ==":     {Path: "new", Data: "a: 1", Process: []string{"toJson", "toBase64"}},
		"k: '{\"a\":1}'\n": {Path: "new", Data: "k: {a: 1}", Process: []string{"value", "toJson"}},
		"data:\n  k: cHc=\nkind: Secret\n---\nkind: Pod\n": {Path: "secret.yaml", Data: "k: pw", Process: []string{"value", "toBase64", "toSecret"}},
	} {
		spec.Configs = []plan.Config{c}
		rendered, err := render(files, spec, func(string) {})
		check(t, err)
		equal(t, rendered.Files[c.Path], want)
	}
	for want, c := range map[string]plan.Config{
		"no such file": {Path: "etc/b.yaml", Data: "a: 1", Merge: true}, "not a YAML mapping": {Path: "etc/a.yaml", Data: "hunter2", Merge: true},
		"holds no Secret": {Path: "etc/a.yaml", Data: "k: v", Process: []string{"toSecret"}},
	} {
		spec.Configs = []plan.Config{c}
		_, err := render(files, spec, func(string) {})
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), c.Data) {
			t.Errorf("the error quotes the Config's data, which may be secret: %v", err)
		}
	}
}
