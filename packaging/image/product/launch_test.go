package product

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

// standIn plays kubectl and helm. It prints its arguments, and fails on a manifest or a chart that is not there.
const standIn = `#!/bin/sh
echo "${0##*/} $*"
[ "$1" != upgrade ] || [ -f "$4/Chart.yaml" ] || [ -f "$4" ] || exit 1
while [ $# -gt 1 ]; do
	[ "$1" != -f ] || [ -e "$2" ] || exit 1
	shift
done
`

// launch runs an image's commands among its files, with no programs but bash and the stand-ins. It gives what they print.
func (w *workshop) launch(t *testing.T, img *image.Image) string {
	t.Helper()
	bash, err := exec.LookPath("bash")
	check(t, err)
	programs := t.TempDir()
	check(t, os.Symlink(bash, filepath.Join(programs, "bash")))
	for _, name := range []string{"kubectl", "helm"} {
		check(t, os.WriteFile(filepath.Join(programs, name), []byte(standIn), 0o700))
	}
	dir, err := rootfs.Open(t.TempDir())
	check(t, err)
	defer dir.Close()
	layer, _ := img.Rootfs("amd64")
	check(t, w.store.Stream(layer, dir.Unpack))
	var printed bytes.Buffer
	for _, c := range (plan.Spec{Image: img.Describe("")}).Commands() {
		cmd := exec.CommandContext(t.Context(), bash, "-ec", c.Text)
		cmd.Dir, cmd.Env = dir.Name()+strings.TrimPrefix(c.Dir, plan.RootfsDir("")), []string{"PATH=" + programs}
		cmd.Stdout, cmd.Stderr = &printed, &printed
		if err := cmd.Run(); err != nil {
			t.Errorf("%s: %v, after\n%s", c.Text, err, &printed)
		}
	}
	return strings.ReplaceAll(strings.TrimSpace(printed.String()), "application/apps/", "@")
}

// withFiles has a base with Helm, and keeps the warnings.
func withFiles(t *testing.T, files map[string]string) (w *workshop, warnings *strings.Builder) {
	w, warnings = newWorkshop(t), &strings.Builder{}
	w.Architectures = []string{"amd64"}
	w.Progress = func(line string) {
		if strings.HasPrefix(line, "warning: ") {
			fmt.Fprintln(warnings, line)
		}
	}
	check(t, os.CopyFS(w.Context, filesOf(files)))
	helm, err := w.store.PutFile("helm", image.Helm, strings.NewReader("helm"))
	check(t, err)
	contents := w.base.Contents(w.Architectures)
	contents.Put("amd64", helm)
	w.base, err = w.store.Assemble(contents)
	check(t, err)
	return w, warnings
}

func (w *workshop) buildSample(t *testing.T, name string) *image.Image {
	t.Helper()
	w.Context = filepath.Join("testdata", name)
	text, err := os.ReadFile(filepath.Join(w.Context, "Kubefile"))
	check(t, err)
	instructions, err := kubefile.Parse(name, text)
	check(t, err)
	img, err := Build(t.Context(), w.store, instructions, w.Options)
	check(t, err)
	return img
}

func TestKubefilesLaunchWhatSealerDid(t *testing.T) {
	for name, want := range map[string]string{
		"app-folder": "kubectl apply -f web.yaml", "app-scripts": "kubectl create namespace shop",
		"continued": "kubectl get pods --selector=site=north,tier=web", "copy-folder": "kubectl apply -f manifests/web.yaml",
		"scratch": "kubectl apply -f @web/web.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			w, warnings := withFiles(t, nil)
			equal(t, w.launch(t, w.buildSample(t, name)), want)
			equal(t, warnings.String(), "")
		})
	}
}

const chartFile = "{apiVersion: v2, name: shop, version: 1.0.0}"

func archiveOf(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	check(t, rootfs.Pack(zipped, filesOf(files), ""))
	check(t, zipped.Close())
	return packed.String()
}

func TestEachShapeOfAppRuns(t *testing.T) {
	w, warnings := withFiles(t, map[string]string{
		"objects/a.yaml":         "",
		"objects/more/b.YML":     "",
		"steps/2.sh":             "echo two",
		"steps/1.sh":             "echo one",
		"mixed/app.yaml":         "",
		"mixed/undo.sh":          "exit 1",
		"notes/README":           "",
		"net.sh":                 "kubectl apply -f applications/pool.yaml",
		"chart/Chart.yaml":       chartFile,
		"chart/values.yaml":      "",
		"chart/templates/a.yaml": "",
		"chart.tgz": archiveOf(
			t,
			map[string]string{"shop/Chart.yaml": chartFile},
		),
		"data.tgz": archiveOf(t, map[string]string{"data/a.yaml": ""}),
	})
	for _, c := range []struct{ text, runs, warns string }{
		{"COPY a.yaml applications/pool.yaml\nCNI App local://net.sh", "kubectl apply -f applications/pool.yaml", ""},
		{"APP App local://objects", "kubectl apply -f @App/a.yaml -f @App/more/b.YML", ""},
		{"APP App local://steps", "one\ntwo", ""},
		{"APP App local://steps local://mixed/undo.sh", "one\ntwo", "only its first source"},
		{"APP App local://chart", "helm upgrade --install app @App", ""},
		{"APP App local://chart.tgz", "helm upgrade --install app @App/chart.tgz", ""},
		{"APP App local://net.sh local://mixed local://data.tgz\n" +
			`APPCMDS App ["kubectl", "apply", "-f", "app.yaml"]`, "kubectl apply -f app.yaml", ""},
		{"APP App local://mixed", "kubectl apply -f @App/app.yaml", ""},
		{"APP App local://notes", "", "runs nothing"},
		{"ADD data.tgz .\nAPP App local://notes\nAPPCMDS App kubectl apply -f ../../../data/a.yaml", "kubectl apply -f ../../../data/a.yaml", ""},
	} {
		t.Run(c.text, func(t *testing.T) {
			warnings.Reset()
			img, err := w.build(t, c.text+"\nLAUNCH App")
			check(t, err)
			equal(t, w.launch(t, img), c.runs)
			if got := warnings.String(); !strings.Contains(got, c.warns) || (got == "") != (c.warns == "") {
				t.Errorf("the warnings are %q, want %q", got, c.warns)
			}
		})
	}
}

func TestCommandsReplaceTheBasesApps(t *testing.T) {
	w, warnings := withFiles(t, map[string]string{"net.sh": "echo network"})
	var err error
	w.base, err = w.build(t, "CNI net local://net.sh\nLAUNCH net")
	check(t, err)
	for text, want := range map[string]string{
		`CMDS ["echo own"]`: "own", `CMDS ["bash application/apps/net/net.sh"]`: "network", "COPY a.yaml .": "network",
	} {
		warnings.Reset()
		img, err := w.build(t, text)
		check(t, err)
		equal(t, w.launch(t, img), want)
		equal(t, img.Product.Network, want == "network")
		equal(t, strings.Contains(warnings.String(), "the base launches net"), want != "network")
	}
}

func TestACommandOfAMissingFileIsWarnedOf(t *testing.T) {
	w, warnings := withFiles(t, nil)
	_, err := w.build(t, `COPY tree manifests`+"\n"+`CMDS ["kubectl apply -f manifests/tree"]`)
	check(t, err)
	equal(t, strings.Contains(warnings.String(), "applies manifests/tree, which the image lacks"), true)
}

func TestTwoChartsAreNotMixed(t *testing.T) {
	w, warnings := withFiles(t, map[string]string{"one/Chart.yaml": chartFile, "two/Chart.yaml": chartFile})
	_, err := w.build(t, "COPY one charts\nCOPY two charts\nCMDS ls")
	wantError(t, err, "K:3: COPY: the files of the chart two would mix")
	equal(t, strings.Contains(warnings.String(), "write charts/one"), true)
}

func TestIgnoredFilesStayOutOfTheImage(t *testing.T) {
	w, _ := withFiles(
		t,
		map[string]string{".dockerignore": "**/*.key\r\nkeys\r\n!keys/public\r\n", "tree/a.key": "", "keys/public": "", "keys/a": ""},
	)
	img, err := w.build(t, "COPY keys etc\nAPP a local://tree\nLAUNCH a")
	check(t, err)
	equal(t, w.files(t, img), []string{"application/apps/a/b.sh", "etc/public"})
	equal(t, len(img.Product.Apps["a"].Commands), 1)
	_, err = w.build(t, "ADD tree/a.key .")
	wantError(t, err, "leaves out")
}

func TestThePodsOfAnyCopiedManifestGetTheirImages(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	web, err := random.Image(16, 1)
	check(t, err)
	config, err := web.ConfigFile()
	check(t, err)
	web, err = mutate.ConfigFile(web, &v1.ConfigFile{OS: "linux", Architecture: "amd64", RootFS: config.RootFS})
	check(t, err)
	check(t, crane.Push(web, server.Listener.Addr().String()+"/shop/web:1"))
	w, _ := withFiles(t, map[string]string{"Clusterfile.yaml": "spec: {image: registry.example.com/cluster:1}"})
	w.RegistryMirrors = map[string]string{"registry.example.com": server.URL}
	w.base, err = w.build(t, "COPY Clusterfile.yaml etc")
	check(t, err)
	equal(t, w.buildSample(t, "images").Describe("").Extras, []string{"docker.io/library/busybox:lab", "registry.example.com/shop/web:1"})
}

func TestVariablesThatGrowPastTheLimitAreRefused(t *testing.T) {
	w := newWorkshop(t)
	for _, text := range []string{
		"ENV A=x\n" + strings.Repeat("ENV A=$A$A\n", 21),
		"ARG A=x\n" + strings.Repeat("ARG A=${A}${A}\n", 21),
		"ENV A=" + strings.Repeat("x", 100_000) + "\n" + strings.Repeat("LABEL a=$A\n", 21),
	} {
		_, err := w.build(t, text)
		wantError(t, err, "variables may expand to")
	}
}

func TestCalicosPoolFollowsPodCIDR(t *testing.T) {
	const installation = "# 100.64.0.0/10 is the default\nkind: Installation\nspec:\n  calicoNetwork:\n    ipPools:\n" +
		"    - {blockSize: 26, cidr: '%s'}\n---\nkind: APIServer\n"
	const name = "applications/custom-resources.yaml"
	files := filesOf(map[string]string{name: fmt.Sprintf(installation, "100.64.0.0/10"), "charts/a/templates/a.yaml": "{{ ipPools: ]"})
	spec := plan.Spec{Network: plan.Network{Plugin: plan.PluginNone}}
	for podCIDR, changes := range map[string]bool{"10.244.0.0/16": true, "100.64.0.0/11": true, "100.64.0.0/10": false, "100.0.0.0/8": false} {
		spec.Network.PodCIDR = netip.MustParsePrefix(podCIDR)
		rendered, err := render(files, spec, func(string) {})
		check(t, err)
		want := map[string]string{}
		if changes {
			want[name] = fmt.Sprintf(installation, podCIDR)
		}
		equal(t, rendered.Files, want)
	}
	spec.Network.PodCIDR = netip.MustParsePrefix("10.244.0.0/16")
	pools := func(list string) (Result, error) {
		spec.Configs = []plan.Config{{Path: name, Data: "spec: {calicoNetwork: {ipPools: [" + list + "]}}"}}
		return render(files, spec, func(string) {})
	}
	rendered, err := pools("{cidr: 10.244.0.0/17}")
	check(t, err)
	equal(t, rendered.Files[name], spec.Configs[0].Data)
	_, err = pools("{cidr: 10.244.0.0/17}, {cidr: 192.168.0.0/16}")
	wantError(t, err, "its pool 192.168.0.0/16, which is not within podCIDR")
	spec.Network.PodCIDRv6 = netip.MustParsePrefix("fd00:244::/56")
	rendered, err = pools("{cidr: 192.168.0.0/16}, {cidr: 'fd01::/48'}")
	check(t, err)
	equal(t, rendered.Files[name], "spec: {calicoNetwork: {ipPools: [{cidr: 10.244.0.0/16}, {cidr: 'fd00:244::/56'}]}}")
}
