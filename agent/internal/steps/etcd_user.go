package steps

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

// With profile: cis, etcd's pod runs as the host's user etcd. The one-off runs that make a member's data stay root's, so their
// files change hands before the pod starts.

const etcdPKIDir = plan.PKIDir + "/etcd"

// ensureEtcdUser comes before the manifests are written. It stops a member that is to run as another user, since the files that
// it made until its end would be closed to the next.
func (j job) ensureEtcdUser(ctx context.Context, input plan.ControlPlaneInput) error {
	if !input.EtcdUser {
		return j.removeEtcdUser(ctx)
	}
	owner, err := j.Host.EnsureEtcdUser(ctx)
	if err != nil {
		return err
	}
	if err := j.copyEtcdFiles(input.Files); err != nil {
		return err
	}
	if j.Host.Journal.Read().Etcd.Dir == "" {
		if err := j.stopEtcdFor(ctx, "run etcd as its own user"); err != nil {
			return err
		}
		if err := j.Host.Journal.Write(func(e *journal.Entries) { e.Etcd.Owner, e.Etcd.Dir = owner, j.plan.DataRoot.Etcd() }); err != nil {
			return err
		}
	}
	return j.ownEtcdData()
}

// removeEtcdUser also undoes a change to that user which has failed half-way.
func (j job) removeEtcdUser(ctx context.Context) error {
	had := j.Host.Journal.Read().Etcd
	if had == (journal.EtcdUser{}) && !j.Host.Exists(plan.EtcdUserDir) {
		return nil
	}
	if err := j.Host.Permit("remove what the user etcd had"); err != nil {
		return err
	}
	if had.Dir != "" {
		if err := j.stopEtcdFor(ctx, "run etcd as root"); err != nil {
			return err
		}
	}
	if err := j.Host.Files.RemoveAll(plan.EtcdUserDir); err != nil {
		return err
	}
	err := j.Host.RemoveEtcdUser(ctx)
	// An account that will not go must not keep etcd down. The next run finds it again.
	if had.Dir != "" && j.Host.Journal.Read().Etcd.Dir == "" {
		return nil
	}
	return err
}

func (j job) stopEtcdFor(ctx context.Context, act string) error {
	if err := j.Host.Permit(act); err != nil || !j.Host.Journal.Read().KubeletStarted {
		return err
	}
	if j.Host.Exists(etcdManifest) {
		_ = j.Etcd.HandOver(ctx, j.plan.Host) // one that does not answer must still get this change
	}
	// The kubelet restarts next. It would wait on an API server that has lost its etcd, and meanwhile leave the old pods their ports.
	if err := j.stopControlPlane(ctx); err != nil {
		return err
	}
	return j.stopEtcd(ctx)
}

// ownEtcdData does nothing while etcd runs as root, which can read any owner's.
func (j job) ownEtcdData() error {
	user := j.Host.Journal.Read().Etcd
	if user.Dir == "" {
		return nil
	}
	return j.Host.OwnEtcdData(user.Dir, user.Owner)
}

// copyEtcdFiles gives etcd what it reads, less its CA's key, since the originals are to stay root's alone.
// Only root can enter the directory on the host. The pod mounts what is below it.
func (j job) copyEtcdFiles(listed []plan.ComponentFile) error {
	copies := map[string][]byte{}
	for _, path := range j.filesBelow(etcdPKIDir) {
		name := filepath.Base(path)
		if strings.HasPrefix(name, ".") || (strings.HasPrefix(name, "ca") && strings.HasSuffix(name, ".key")) {
			continue
		}
		content, err := j.Host.ReadFile(path)
		if err != nil {
			return err
		}
		copies[plan.EtcdUserDir+path] = content
	}
	for _, f := range listed {
		if f.Reader == plan.EtcdPod {
			copies[plan.EtcdUserDir+f.Path] = f.Content
		}
	}
	if err := j.closeDirectory(plan.EtcdUserDir); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(copies)) {
		if err := j.writeEtcdCopy(path, copies[path]); err != nil {
			return err
		}
	}
	for _, path := range j.filesBelow(plan.EtcdUserDir) {
		if _, wanted := copies[path]; wanted {
			continue
		}
		if err := j.Host.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// writeEtcdCopy has a copy follow its original without autoRepair too, or etcd would never get its renewed certificates.
func (j job) writeEtcdCopy(path string, content []byte) error {
	return j.writeAfterRenewal(j.Host.Exists(path), host.File{Path: path, Mode: 0o644}, string(content))
}

// filesBelow leaves out hidden directories, which hold the originals of listed files.
func (j job) filesBelow(dir string) (paths []string) {
	for _, path := range j.Host.List(dir) {
		info, err := j.Host.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		} else if err == nil && j.Host.LinkTarget(path) == "" && !strings.HasSuffix(path, ".sealer-original") {
			paths = append(paths, j.filesBelow(path)...)
		}
	}
	return paths
}

// closeDirectory makes a directory that only its owner can enter, or makes it so.
func (j job) closeDirectory(dir string) error {
	const private fs.FileMode = 0o700
	if info, err := j.Host.Stat(dir); err == nil && info.Mode().Perm() == private {
		return nil
	}
	if err := j.Host.Permit("close "+dir, "it is missing, or open to others"); err != nil {
		return err
	}
	if err := j.Host.Files.MkdirAll(dir, private); err != nil {
		return err
	}
	return j.Host.Files.Chmod(dir, private)
}

// etcdUserKey is what the manifests depend on beyond the plan. It is empty for root.
func (j job) etcdUserKey() string {
	user := j.Host.Journal.Read().Etcd
	if user.Dir == "" {
		return ""
	}
	return fmt.Sprint(user.Owner)
}

// asEtcdUser adds the user to the patch of etcd's pod, and leads its volumes to the copies.
func (j job) asEtcdUser(pod string, spec table) table {
	user := j.Host.Journal.Read().Etcd
	if pod != plan.EtcdPod || user.Dir == "" {
		return spec
	}
	spec["containers"].([]table)[0]["securityContext"] = table{
		"runAsUser": user.Owner.UID, "runAsGroup": user.Owner.GID,
		"allowPrivilegeEscalation": false, "capabilities": table{"drop": []string{"ALL"}},
	}
	volumes, _ := spec["volumes"].([]table)
	volumes = append(volumes, table{"name": "etcd-certs", "hostPath": table{"path": etcdPKIDir, "type": "Directory"}})
	for _, volume := range volumes {
		source := volume["hostPath"].(table)
		source["path"] = plan.EtcdUserDir + source["path"].(string)
	}
	spec["volumes"] = volumes
	return spec
}
