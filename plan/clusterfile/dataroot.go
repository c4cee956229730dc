package clusterfile

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// maxDataRootLength leaves room for the kubelet's sockets, whose paths Linux limits to 107 bytes.
const maxDataRootLength = 64

var (
	// dataRootText needs no escaping in a systemd unit, TOML or a command line.
	dataRootText = regexp.MustCompile(`^[A-Za-z0-9._/-]+$`)
	// sharedDirs may hold a data root but not be one.
	sharedDirs = []string{"/", "/var", "/home", "/root"}
	// reservedTrees belong to the system, are emptied by it, or are ours to remove.
	reservedTrees = []string{
		"/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp", "/usr",
		"/var/lock", "/var/run", "/var/tmp",
		plan.AgentDir, plan.DataRoot("").Containerd(), plan.DataRoot("").Kubelet(), plan.DataRoot("").Etcd(),
	}
)

// installedTrees are the directories, beside reservedTrees, that go when a host is cleared.
func installedTrees(root plan.DataRoot) []string {
	return []string{
		root.Etcd(), root.Kubelet(), root.Containerd(), path.Dir(root.Store()),
		plan.AuditLogDir, "/opt/cni", "/opt/containerd", "/var/lib/cni", "/var/log/containers", "/var/log/pods",
	}
}

// plainDir reads a host's directory that is absolute, clean, and needs no escaping.
func (r *reader) plainDir(v value, example string) string {
	dir := r.text(v)
	if dir == "" {
		return ""
	}
	switch {
	case !path.IsAbs(dir):
		r.fail(v, "is not an absolute path", "start it with /, as in "+example)
	case !dataRootText.MatchString(dir):
		r.fail(v, "holds a character that is not allowed", "use only letters, digits and . _ - /")
	case path.Clean(dir) != dir:
		r.fail(v, "is not a clean path", "remove any trailing or doubled /, and any . or .. part")
	default:
		return dir
	}
	return ""
}

func (r *reader) dataRoot(v value) plan.DataRoot {
	dir := r.plainDir(v, "/data")
	inside := holds(dir)
	if dir == "" {
		return ""
	}
	switch {
	case len(dir) > maxDataRootLength:
		r.fail(
			v,
			fmt.Sprintf("is longer than %d characters", maxDataRootLength),
			"use a shorter path, so that the kubelet's sockets fit under it",
		)
	case slices.Contains(sharedDirs, dir) || slices.ContainsFunc(reservedTrees, inside):
		r.fail(v, "is a system or temporary directory", "use a directory of its own, such as /data")
	default:
		return plan.DataRoot(dir)
	}
	return ""
}

// holds gives the test of whether a tree is dir, or has it below.
func holds(dir string) func(tree string) bool {
	return func(tree string) bool { return strings.HasPrefix(dir+"/", tree+"/") }
}
