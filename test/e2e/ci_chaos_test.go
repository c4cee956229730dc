//go:build e2e && chaos

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// leakyPod prints its Secret and its variable, and exits.
const leakyPod = `
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {PASS: from-a-s3cret}
---
apiVersion: v1
kind: Pod
metadata: {name: leaky}
spec:
  containers:
  - name: app
    image: busybox:lab
    command: [/bin/busybox, sh, -c, 'echo "no login with $PASS or $OTHER"; exit 7']
    envFrom: [{secretRef: {name: db}}]
    env: [{name: OTHER, value: plain-s3cret}]
`

const settingsMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: default}\ndata: {version: %s}\n"

// TestChaosPipeline drives a cluster as a job of a CI system would.
func TestChaosPipeline(t *testing.T) {
	s := newSite(t, "pipeline", 1, 0)
	master, pristine := s.masters[0], s.inventory(t)
	const asRoot = "env -u KUBECONFIG -u KUBECACHEDIR HOME=/root kubectl "
	s.env = append(s.env, "CI_TOKEN=ci-s3cret")
	declare := func(version string) string {
		s.write(t, "settings.yaml", fmt.Sprintf(settingsMap, version))
		s.declare(t, "manifests: [settings.yaml]", "env: [{name: TOKEN, fromEnv: CI_TOKEN}]",
			"hostOverrides: [{address: "+master.IP.String()+", labels: {version: "+version+"}}]")
		s.addDocuments(t, "---\nkind: Plugin\nmetadata: {name: keep}\nspec: {type: SHELL, action: PreInit, data: 'echo $TOKEN >/home/token'}\n")
		return s.declared(t)
	}
	applyPiped := func(t *testing.T, clusterfile, message string) {
		var applied struct {
			Changed bool
			Status  struct{ Ready bool }
		}
		stdout := s.piped(t, 0, clusterfile, "apply", "--timeout", "15m", "-o", "json", "--message", message)
		if err := json.Unmarshal([]byte(stdout), &applied); err != nil || !applied.Changed || !applied.Status.Ready {
			t.Fatalf("%s: %v", stdout, err)
		}
	}

	stage(t, "it is installed from a pipe", func(t *testing.T) {
		wantIn(t, s.piped(t, 0, declare("one"), "check", "-o", "json"), `"errors": 0`)
		applyPiped(t, declare("one"), "commit 1")
		wantOutput(t, master, "cat /home/token", "ci-s3cret")
		s.seed(t, "plan", "--exit-code")
		s.seed(t, "status", "--exit-code")
	})
	t.Run("a pipeline reads plans and the status", s.answersAPipeline)
	t.Run("a change is recorded, and rolled back", func(t *testing.T) {
		applyPiped(t, declare("two"), "commit 2")
		t.Log(s.expect(t, 0, []string{"events"}, "applied generation 2: commit 2", `.labels.version: "one" -> "two"`).stdout)
		s.expect(t, 2, []string{"get", "--generation", "9"}, "choose one of 1, 2")
		applyPiped(t, s.seed(t, "get", "--generation", "1", "--write-files").stdout, "back to 1")
		holds(
			t,
			master,
			`test "$(kubectl get configmap/settings node/"$1" -o jsonpath='{..data.version} {..labels.version}')" = "one one"`,
			master.Name,
		)
	})
	t.Run("a failing pod is explained", func(t *testing.T) {
		sh(t, master, `echo "$1" | kubectl apply -f -`, leakyPod)
		eventually(t, "its log is shown", func() error {
			if shown := s.try(t, "logs", master.IP.String(), "--failing-pods"); !strings.Contains(shown.stdout, "no login with") {
				return fmt.Errorf("%+v", shown)
			}
			return nil
		})
		t.Log(s.seed(t, "logs", "--failing-pods").stdout, s.seed(t, "logs", master.IP.String(), "--events", "-n", "8").stdout)
		eventually(t, "the report has its log", func() error {
			archive := filepath.Join(t.TempDir(), "report.tar.gz")
			warnings := s.seed(t, "report", "-o", archive).stderr
			all := local(t, "tar", "-xOf", archive)
			if before, _, leaks := strings.Cut(all, "s3cret"); leaks {
				t.Fatalf("a secret follows %q", before[max(0, len(before)-300):])
			}
			if !strings.Contains(all, "no login with [removed] or [removed]") || !strings.Contains(all, "Pod default/leaky: Started") {
				return fmt.Errorf("it has %s, and warns of %s", local(t, "tar", "-tf", archive), warnings)
			}
			return nil
		})
	})
	t.Run("kubectl and a followed log outlast new certificates", func(t *testing.T) {
		const credential = "sealer-agent kubectl-credential | cksum"
		before := sh(t, master, credential)
		readUntil := started(t, s.command(t, "logs", master.IP.String(), "--unit", "kube-scheduler", "--follow", "-n", "0"))
		s.seed(t, "certs", "--renew")
		readUntil("Starting Kubernetes Scheduler")
		if sh(t, master, credential) == before {
			t.Error("root still has the old certificate")
		}
		holds(t, master, asRoot+"get nodes")
	})
	t.Run("delete leaves nothing", func(t *testing.T) {
		holds(t, master, "! pgrep -x tail")
		s.piped(t, 2, s.declared(t), "delete")
		s.piped(t, 0, s.declared(t), "delete", "--yes")
		s.wantInventory(t, pristine)
	})
}
