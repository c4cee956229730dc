//go:build e2e && chaos

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// TestTheDebMakesACluster installs the package of `make dist` on a host that has nothing else of ours.
func TestTheDebMakesACluster(t *testing.T) {
	debs, _ := filepath.Glob("../../dist/*_linux_amd64.deb")
	if len(debs) != 1 {
		t.Fatalf("dist holds %v; run `make dist`", debs)
	}
	local(t, "sh", "-ec", "cd ../../dist && sha256sum --check SHA256SUMS")
	s := newSite(t, "deb", 1, 1)
	laptop := s.workers[0]
	s.workers = nil
	s.declare(t, "image: image.tar")
	s.seed(t, "save", "kubernetes:"+kubernetes, "-o", "image.tar")
	for name, path := range map[string]string{"seed.deb": debs[0], "image.tar": filepath.Join(s.dir, "image.tar"), "Clusterfile": filepath.Join(s.dir, "Clusterfile")} {
		carry(t, path, laptop, "/root/"+name)
	}
	wantIn(
		t,
		sh(
			t,
			laptop,
			`cd /root; dpkg -i seed.deb; HOME=/root LAB_PASSWORD=$1 sealer-seed apply; grep -A4 hashicorp/raft@ /usr/share/doc/sealer-seed/THIRD*`,
			lab.Password,
		),
		"deb is ready",
		"Mozilla Public License",
	)
	wantReadyNodes(t, s.client(t, ""), 1)
}

// TestGoInstallMakesACluster uses a seed that carries no agent.
func TestGoInstallMakesACluster(t *testing.T) {
	s, bin := newSite(t, "plain", 1, 0), t.TempDir()
	install := exec.CommandContext(t.Context(), "go", "install", "./cmd/...")
	install.Dir, install.Env = "../..", append(os.Environ(), "GOBIN="+bin)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	s.program = filepath.Join(bin, "sealer-seed")
	s.declare(t)
	s.expect(t, 0, apply, "is ready")
	wantOutput(t, s.masters[0], "sha256sum </usr/local/bin/sealer-agent", local(t, "sh", "-c", `sha256sum <"$1/sealer-agent"`, "sh", bin))
}
