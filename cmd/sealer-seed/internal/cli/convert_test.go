package cli_test

import (
	"os"
	"testing"
)

func TestConvert(t *testing.T) {
	laptop(t)
	check(
		t,
		os.WriteFile(
			"cluster.yml",
			[]byte("kubernetes_version: v1.12.6-rancher1-1\nnodes: [{address: 192.0.2.1, user: ops, role: [controlplane, etcd, worker]}]\n"),
			0o600,
		),
	)
	stdout, stderr := seed(t, 0, "convert")
	wantIn(t, stderr, "warning: cluster.yml:1: kubernetes_version: version v1.12.6 of Kubernetes is not supported")
	wantIn(t, stdout, "# 1: kubernetes_version: version v1.12.6", "image: kubernetes:v1.12.6")
	check(t, os.WriteFile("Clusterfile", []byte(stdout), 0o600))
	_, stderr = seed(t, 0, "validate")
	wantIn(t, stderr, "spec.image: cannot be built")

	stdout, _ = seed(t, 0, "convert --image acme:1 --provider baremetal")
	wantIn(t, stdout, "image: acme:1")
	check(t, os.WriteFile("Clusterfile", []byte(stdout), 0o600))
	seed(t, 0, "validate --strict")
	for line, want := range map[string]string{
		"convert --strict":             "--strict allows no warning",
		"convert --provider CONTAINER": "an RKE file lists its hosts",
		"convert --provider gce":       "--provider takes",
		"convert -f Clusterfile":       "needs no conversion",
		"convert -f absent":            "name the file with -f",
		"validate -f cluster.yml":      "sealer-seed convert",
	} {
		_, stderr := seed(t, 2, line)
		wantIn(t, stderr, want)
	}
}
