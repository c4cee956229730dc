package steps

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestMirrorsUnderPathsOfOneHost(t *testing.T) {
	files := registryFiles(nil, []plan.Registry{
		{Host: "harbor.test", Path: "hub", MirrorFor: []string{"docker.io"}},
		{Host: "harbor.test", Path: "quay", MirrorFor: []string{"quay.io"}},
	}, false)
	for registry, want := range map[string]string{
		"quay.io":     "[host.\"https://harbor.test/v2/quay\"]\ncapabilities = [\"pull\", \"resolve\"]\noverride_path = true\n",
		"harbor.test": "server = \"https://harbor.test\"\n[host]\n",
	} {
		if got := files[registryHostsDir+"/"+registry+"/hosts.toml"]; got != want {
			t.Errorf("%s has\n%s\nwant\n%s", registry, got, want)
		}
	}
}
