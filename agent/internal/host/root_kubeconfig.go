package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// RootKubeconfig is where kubectl looks when root runs it.
//
// Root may edit or replace that file at any time, so the journal does not list it: it is ours only while it has our text.
// It is no link to admin.conf, since cp and kubectl write through a link.
const RootKubeconfig = "/root/.kube/config"

// rootKubeconfigText holds no key, and so outlasts every renewal. It must never change, or the earlier text would count as root's.
// It sets PATH because the agent takes one kind of PATH for the sign of an old seed.
var rootKubeconfigText = fmt.Sprintf(`# Written by sealer-agent, which leaves this file alone once you change it.
apiVersion: v1
kind: Config
current-context: sealer
clusters:
- name: sealer
  cluster: {server: "https://%s", certificate-authority: %s/ca.crt}
contexts:
- name: sealer
  context: {cluster: sealer, user: sealer}
users:
- name: sealer
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: %s
      args: [%s]
      env: [{name: PATH, value: /usr/bin}]
`, plan.APIProxy(), plan.PKIDir, plan.AgentBinary, plan.CredentialCommand)

// newRootKubeconfig is the file's name until it is whole.
const newRootKubeconfig = RootKubeconfig + ".sealer"

// WriteRootKubeconfig never replaces a file. It does without one where root's home takes none.
func (h *Host) WriteRootKubeconfig() error {
	if h.Exists(RootKubeconfig) {
		return h.Remove(newRootKubeconfig)
	}
	if err := h.Permit("write " + RootKubeconfig); err != nil {
		return err
	}
	if err := h.Share(filepath.Dir(RootKubeconfig)); err != nil {
		return err
	}
	err := h.Files.MkdirAll(filepath.Dir(RootKubeconfig), 0o700)
	if err == nil {
		err = h.replace(File{Path: newRootKubeconfig, Mode: 0o600}, func(w io.Writer) error {
			_, err := io.WriteString(w, rootKubeconfigText)
			return err
		})
	}
	if err == nil {
		// Unlike a rename, this fails if root has just made the file.
		err = errors.Join(h.Files.Link(newRootKubeconfig, RootKubeconfig), h.Files.Remove(newRootKubeconfig))
	}
	for _, lasting := range []error{fs.ErrExist, fs.ErrPermission, syscall.EROFS, syscall.ENOTDIR, syscall.ENOTSUP, syscall.EDQUOT} {
		if errors.Is(err, lasting) {
			return nil
		}
	}
	return err
}

// RootKubeconfigFiles lists what is ours in root's directory of kubectl, in an order for removing them.
// kubectl's cache is among them only if there was no such directory before.
func (h *Host) RootKubeconfigFiles() (paths []string) {
	dir := filepath.Dir(RootKubeconfig)
	candidates := []string{StagingPath(newRootKubeconfig), newRootKubeconfig}
	text, _ := h.ReadFile(RootKubeconfig) // what cannot be read is not ours
	if string(text) == rootKubeconfigText && h.LinkTarget(RootKubeconfig) == "" {
		if h.Journal.Read().Owned[dir] != "" {
			candidates = append(candidates, filepath.Join(dir, "cache"))
		}
		candidates = append(candidates, RootKubeconfig)
	}
	return lists.Filter(candidates, h.Exists)
}
