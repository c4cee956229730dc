//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// on runs a script as root on a host, with kubectl at hand on masters.
func on(t *testing.T, h *lab.Host, script string, args ...string) (string, error) {
	output, err := h.Exec(
		t.Context(),
		nil,
		append([]string{"sh", "-ec", "export KUBECACHEDIR=/home/kubectl KUBECONFIG=" + plan.AdminConfig + "\n" + script, "sh"}, args...)...)
	return strings.TrimSpace(output), err
}

func sh(t *testing.T, h *lab.Host, script string, args ...string) string {
	t.Helper()
	output, err := on(t, h, script, args...)
	if err != nil {
		t.Fatalf("%s: %s: %v", h.Name, script, err)
	}
	return output
}

// holds waits until a script succeeds on a host.
func holds(t *testing.T, h *lab.Host, script string, args ...string) {
	t.Helper()
	eventually(t, h.Name+": "+script, func() error {
		_, err := on(t, h, script, args...)
		return err
	})
}

func wantOutput(t *testing.T, h *lab.Host, script, want string) {
	t.Helper()
	if got := sh(t, h, script); got != want {
		t.Fatalf("%s: %s: got %q, want %q", h.Name, script, got, want)
	}
}

// feed is sh with input.
func feed(t *testing.T, host *lab.Host, stdin, script string) string {
	t.Helper()
	out, err := host.Exec(t.Context(), strings.NewReader(stdin), "sh", "-ec", script)
	check(t, err)
	return out
}

// carry copies a file of the laptop's to a host, as a program.
func carry(t *testing.T, from string, h *lab.Host, to string) {
	t.Helper()
	file, err := os.Open(from)
	check(t, err)
	defer file.Close()
	_, err = h.Exec(t.Context(), file, "sh", "-ec", `cat >"$1"; chmod 755 "$1"`, "sh", to)
	check(t, err)
}

// local runs a program on the laptop, which is inside the lab's network namespace.
func local(t *testing.T, argv ...string) string {
	t.Helper()
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", strings.Join(argv, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	return local(t, append([]string{"docker"}, args...)...)
}

// taints is the JSONPath of a Node's taints, less not-ready. Kubernetes takes that one off in a pass that comes every five seconds,
// so it may outlast the install; with the effect NoExecute, pods tolerate it for five minutes and are scheduled all the same.
const taints = `.spec.taints[?(@.key!="node.kubernetes.io/not-ready")]`
