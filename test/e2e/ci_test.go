//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// piped runs the seed with a Clusterfile on standard input, and gives its standard output.
func (s *site) piped(t *testing.T, code int, clusterfile string, args ...string) string {
	t.Helper()
	cmd := s.command(t, append(args, "-f", "-")...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(clusterfile), &stderr
	stdout, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("sealer-seed %s: %v, want exit %d\n%s%s", strings.Join(args, " "), err, code, &stderr, stdout)
	}
	return string(stdout)
}

func (s *site) declared(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(s.dir, "Clusterfile"))
	check(t, err)
	return string(text)
}

// answersAPipeline changes nothing.
func (s *site) answersAPipeline(t *testing.T) {
	master := s.masters[0]
	edited := strings.Replace(s.declared(t), "spec:\n", "spec:\n  upgrade: {maxUnavailableWorker: 2}\n", 1)
	var planned struct{ Lines []string }
	check(t, json.Unmarshal([]byte(s.piped(t, 3, edited, "plan", "--exit-code", "-o", "json")), &planned))
	wantIn(t, strings.Join(planned.Lines, "\n"), `upgrade.maxUnavailableWorker: "10%" -> "2"`)
	s.expect(t, 0, []string{"get", "--generation", "1"}, "LAB_PASSWORD")
	s.expect(t, 0, []string{"logs", master.IP.String(), "--unit", "kube-apiserver", "-n", "5"}, " stderr ")
	s.expect(t, 0, []string{"logs", "--events"}, "Pod kube-system/coredns")
	holds(t, master, "env -u KUBECONFIG HOME=/root kubectl get namespace default")
}
