package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func inStore(name string) string { return filepath.Join(os.Getenv("SEALER_HOME"), "store", name) }

func rewrite(t *testing.T, path, old, replacement string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(data, []byte(old)) {
		t.Fatalf("%s lacks %q: %v", path, old, err)
	}
	check(t, os.WriteFile(path, bytes.Replace(data, []byte(old), []byte(replacement), 1), 0o600))
}

func TestADamagedIndexLosesNoName(t *testing.T) {
	laptop(t)
	stock(t, "k8s:1", 1)
	index := inStore("index.json")
	for _, damage := range []func(){
		func() { check(t, os.Truncate(index, 0)) },
		func() { check(t, os.Truncate(index, 100)) },
		func() { check(t, os.WriteFile(index, []byte("{}"), 0o600)) },
		func() { check(t, os.Remove(index)) },
		func() { rewrite(t, index, "k8s:1", "k8s:0") },
	} {
		damage()
		stdout, stderr := seed(t, 0, "images")
		wantIn(t, stdout, "k8s:1")
		wantIn(t, stderr, "index.json was damaged")
		if _, stderr := seed(t, 0, "inspect k8s:1"); stderr != "" {
			t.Errorf("it is not repaired: %s", stderr)
		}
	}
}

func TestWithNoCopyOfTheIndexNoImageIsLost(t *testing.T) {
	laptop(t)
	img := stock(t, "k8s:1", 1)
	stock(t, "k8s:2", 2)
	check(t, os.RemoveAll(inStore("index.json.copy")))
	check(t, os.Truncate(inStore("index.json"), 0))
	recovered := "recovered:" + string(img.Digest[7:19])
	_, stderr := seed(t, 0, "tag "+recovered+" k8s:1")
	wantIn(t, stderr, "index.json was damaged", "sealer-seed tag")
	if _, stderr := seed(t, 0, "rmi "+recovered); stderr != "" {
		t.Errorf("the other image has gone too: %s", stderr)
	}
	seed(t, 0, "save k8s:1 -o whole.tar")
}

func TestADamagedNameInAnArchiveIsNotUsed(t *testing.T) {
	laptop(t)
	stock(t, "kubernetes:v1.34.3", 1)
	seed(t, 0, "save kubernetes:v1.34.3 -o a.tar")
	rewrite(t, "a.tar", "kubernetes:v1.34.3", "kubernetes:v1.34.2")
	_, stderr := seed(t, 1, "load -i a.tar")
	wantIn(t, stderr, "the archive is damaged")

	// The first release wrote no checksum.
	rewrite(t, "a.tar", "io.sealer.cluster.checksum", "com.example.some.other.key")
	_, stderr = seed(t, 2, "load -i a.tar")
	wantIn(t, stderr, "kubernetes:v1.34.2 may be damaged", "holds Kubernetes v1.34.3", "with -t")
	seed(t, 0, "load -i a.tar -t mine:1")
	seed(t, 1, "inspect kubernetes:v1.34.2")
}
