//go:build e2e && chaos

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

const oldKubernetes = "v1.20.3"

// saveAsSealer writes what `sealer save` 0.8 would.
func (s *site) saveAsSealer(t *testing.T, archive string) {
	base := filepath.Join(s.dir, "saved/aa")
	s.packAsSealer(t, gather(t, oldKubernetes), base, "library/", "v1.7.0", "3.2")
	for name, text := range map[string]string{
		"Metadata": `{"kubernetes:v1.20.3": {"manifests": [{"id": "f00d", "platform": {"architecture": "amd64", "os": "linux"}}]}}`,
		"f00d.yaml": `
spec:
  layers: [{id: "sha256:aa", type: COPY}, {id: "sha256:bb", type: COPY}]
  platform: {architecture: amd64, os: linux}
  image_config: {cmd: {current: ["kubectl apply -f manifests/${App}"]}, args: {current: {App: web}}}`,
		"aa/scripts/init.sh":              "exit 1",
		"aa/manifests/web/gone.yaml":      "not a manifest",
		"bb/manifests/web/.wh.gone.yaml":  "",
		"bb/manifests/web/quay.yaml.tmpl": webAppOf("quay", "quay.io/acme/web:1", "{{ .Greeting }}"),
		"bb/manifests/web/hub.yaml":       webAppOf("hub", "sea.hub:5000/acme/web:1", "hub"),
		"bb/plugins/mark.yaml":            "kind: Plugin\nspec: {type: SHELL, action: PreInit, on: node, data: touch /var/tmp/marked}",
	} {
		s.write(t, "saved/"+name, text)
	}
	local(t, "tar", "-C", filepath.Dir(base), "-cf", filepath.Join(s.dir, archive), ".")
	check(t, os.RemoveAll(filepath.Dir(base)))
}

func TestRunInstallsAnOldImageOfSealers(t *testing.T) {
	s := newSite(t, "old", 1, 1)
	master, worker := s.masters[0], s.workers[0]
	home := t.TempDir()
	s.env = append(s.env, "SEALER_HOME="+home)
	s.saveAsSealer(t, "sealer.tar")
	saved := filepath.Join(home, "old", "Clusterfile")

	s.expect(t, 0, []string{
		"run", "./sealer.tar", "--cluster-name", "old", "-m", master.IP.String(), "-n", worker.IP.String(),
		"-u", lab.User, "-p", lab.Password, "-e", "Greeting=old", "--timeout", "10m",
	}, saved, "do not use the image's scripts/init.sh")
	wantAnswer(t, master, "quay", "old")
	wantAnswer(t, master, "hub", "hub")
	wantOutput(
		t,
		master,
		"kubectl get nodes -o 'jsonpath={.items[*].status.nodeInfo.kubeletVersion}'; test ! -e /var/tmp/marked",
		oldKubernetes+" "+oldKubernetes,
	)
	sh(t, worker, "test -e /var/tmp/marked")
	s.expect(t, 0, []string{"apply", "-f", saved}, "unchanged")

	text := local(t, "cat", saved)
	if strings.Contains(text+s.printed.String(), lab.Password) {
		t.Error("the password is in the Clusterfile or the output")
	}
	s.seed(t, "backup", "-f", saved, "-o", "backup")
	sh(t, master, "kubectl delete service hub")
	s.seed(t, "restore", "-f", saved, "-i", "backup", "--yes", "--timeout", "10m")
	wantAnswer(t, master, "hub", "hub")
	check(t, os.WriteFile(saved, []byte(strings.Replace(text, worker.IP.String(), "", 1)), 0o600))
	local(t, "sed", "-i", "/^ *- $/d", saved)
	s.seed(t, append(prune, "-f", saved)...)
	wantAnswer(t, master, "quay", "old")
}
