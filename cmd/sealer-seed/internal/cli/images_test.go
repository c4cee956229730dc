package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

// stock puts an image into the laptop's store, as `build` would.
func stock(t *testing.T, name string, seed uint64) *image.Image {
	store, err := image.Open(filepath.Join(os.Getenv("SEALER_HOME"), "store"))
	check(t, err)
	img := imagetest.New(t, store, seed)
	check(t, store.Tag(name, img.Digest))
	return img
}

func TestAnImageCrossesInAnArchive(t *testing.T) {
	laptop(t)
	img := stock(t, "k8s:1", 1)
	seed(t, 0, "save k8s:1 -o named.tar")
	seed(t, 0, "save "+string(img.Digest)+" --output unnamed.tar")
	seed(t, 0, "save k8s:1 --since k8s:1 -o nothing-new.tar")
	_, stderr := seed(t, 1, "save k8s:1 --since k8s:0 -o x.tar")
	wantIn(t, stderr, "--since", "k8s:0", "sealer-seed images")

	t.Setenv("SEALER_HOME", t.TempDir())
	_, stderr = seed(t, 1, "load -i nothing-new.tar")
	wantIn(t, stderr, "load that image first")
	_, stderr = seed(t, 2, "load -i unnamed.tar")
	wantIn(t, stderr, "give it a name with -t")
	stdout, _ := seed(t, 0, "images -o json")
	wantJSON(t, stdout, "[]")
	for line, name := range map[string]string{"load -i named.tar": "k8s:1", "load --input unnamed.tar -t mine": "mine:latest"} {
		if stdout, _ := seed(t, 0, line); stdout != name+" "+string(img.Digest)+"\n" {
			t.Errorf("%s printed %q", line, stdout)
		}
	}
	seed(t, 0, "load -i nothing-new.tar")
}

func TestRemovingTheLastNameFreesTheLayers(t *testing.T) {
	laptop(t)
	stock(t, "k8s:1", 1)
	seed(t, 0, "tag k8s:1 registry.example.com/k8s")
	seed(t, 1, "rmi k8s:1 k8s:2")
	if _, stderr := seed(t, 0, "rmi k8s:1"); stderr != "" {
		t.Errorf("with a name left: %s", stderr)
	}
	seed(t, 1, "inspect k8s:1")
	seed(t, 0, "save registry.example.com/k8s -o whole.tar")
	_, stderr := seed(t, 0, "rmi registry.example.com/k8s")
	wantIn(t, stderr, "freed ")
	if left, err := os.ReadDir(filepath.Join(os.Getenv("SEALER_HOME"), "store/blobs/sha256")); err != nil || len(left) > 0 {
		t.Errorf("%d blobs are left: %v", len(left), err)
	}
}

func TestInspectSaysWhoGetsWhat(t *testing.T) {
	laptop(t)
	img := stock(t, "k8s:1", 1)
	stdout, _ := seed(t, 0, "inspect k8s:1")
	wantIn(t, stdout, "k8s:1: Kubernetes v1.34.3", string(img.Digest), "kubelet", "master node")

	stdout, _ = seed(t, 0, "inspect k8s:1 -o json")
	var found struct {
		Name  string
		Parts []struct {
			Architecture, Kind, Name string
			Roles                    []string
		}
	}
	check(t, json.Unmarshal([]byte(stdout), &found))
	roles := map[string][]string{}
	for _, p := range found.Parts {
		roles[p.Architecture+" "+p.Kind+" "+p.Name] = p.Roles
	}
	if found.Name != "k8s:1" || !slices.Equal(roles["arm64 container registry.k8s.io/etcd:3.6.5-0"], []string{"master"}) ||
		!slices.Equal(roles["amd64 program kubelet"], []string{"master", "node"}) {
		t.Errorf("got %s", stdout)
	}
}

func TestImagesListsTheStoreInSealerHome(t *testing.T) {
	laptop(t)
	stdout, _ := seed(t, 0, "images -o json")
	wantJSON(t, stdout, "[]")

	// With no SEALER_HOME, the store is in ~/.sealer.
	store, err := image.Open(filepath.Join(os.Getenv("HOME"), ".sealer", "store"))
	check(t, err)
	img := imagetest.New(t, store, 1)
	check(t, store.Tag("kubernetes:v1.34.3", img.Digest))
	stdout, _ = seed(t, 0, "images -o json")
	wantJSON(t, stdout, "[]")

	t.Setenv("SEALER_HOME", "")
	want, err := json.Marshal([]map[string]any{
		{
			"name":          "kubernetes:v1.34.3",
			"digest":        img.Digest,
			"kubernetes":    "v1.34.3",
			"architectures": []string{"amd64", "arm64"},
			"size":          img.Size(),
		},
	})
	check(t, err)
	stdout, _ = seed(t, 0, "images -o json")
	wantJSON(t, stdout, string(want))
	stdout, _ = seed(t, 0, "images")
	wantIn(t, stdout, "NAME ", "\nkubernetes:v1.34.3  v1.34.3 ", "amd64,arm64", " MiB ", string(img.Digest[:19])+"\n")
}
