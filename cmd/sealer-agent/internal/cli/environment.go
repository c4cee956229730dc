package cli

import (
	"os"
	"strings"
)

// searchPath is systemd's, so a check over SSH finds what the service will.
const searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// settleEnvironment sets what the agent and every program that it runs will see.
// They talk only to the cluster, so a proxy of the host's is dropped: etcd's client
// would dial it, and kubeadm would copy it into the control plane and kube-proxy.
func settleEnvironment() {
	// Both calls fail only for a malformed name.
	_ = os.Setenv("PATH", searchPath)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasSuffix(strings.ToLower(name), "_proxy") {
			_ = os.Unsetenv(name)
		}
	}
}
