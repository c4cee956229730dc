package steps

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.ProvideIptables, job.provideIptables, brief, "install the distribution's iptables package")
}

const (
	// iptablesRoot is not below /var, which may be mounted noexec.
	iptablesRoot = "/usr/local/lib/sealer/iptables"
	iptablesDir  = "/usr/local/sbin/"
	// iptablesScript uses nftables, which is also what kube-proxy picks on a host with no legacy rules.
	iptablesScript = "#!/bin/sh\n# Installed by sealer, as this host had no iptables.\nexec chroot " + iptablesRoot + " /usr/sbin/xtables-nft-multi %s \"$@\"\n"
)

var iptablesTools = []string{"iptables", "iptables-restore", "iptables-save", "ip6tables", "ip6tables-restore", "ip6tables-save"}

// provideIptables lends kube-proxy's iptables to a host that has none, for the kubelet, the
// pod network and host ports. The tools need that image's libraries, so they run in a copy of it.
func (j job) provideIptables(ctx context.Context) error {
	if _, err := j.Host.Programs.LookPath("iptables"); err == nil && !j.Host.Owns(iptablesRoot) {
		return nil
	}
	if !j.Host.Exists(iptablesRoot) {
		if err := j.copyImage(ctx, "registry.k8s.io/kube-proxy:"+j.plan.Image.Kubernetes, iptablesRoot); err != nil {
			return err
		}
	}
	for _, tool := range iptablesTools {
		if err := j.Host.Write(host.File{Path: iptablesDir + tool, Mode: 0o755}, fmt.Sprintf(iptablesScript, tool)); err != nil {
			return err
		}
	}
	return nil
}

// copyImage makes dir, atomically, a copy of a container image's files.
func (j job) copyImage(ctx context.Context, reference, dir string) error {
	const mountPoint = plan.AgentDir + "/image-mount"
	runtime, err := j.runtime(ctx)
	if err != nil {
		return err
	}
	if err := j.Host.Claim(dir); err != nil {
		return err
	}
	if err := j.Host.Permit("copy " + reference + " to " + dir); err != nil {
		return err
	}
	unmount := func() {
		// This fails when there is no mount, and one that stays fails the next.
		_, _ = j.Host.Ctr(context.WithoutCancel(ctx), runtime, "images", "unmount", "--snapshotter", runtime.Snapshotter, "--rm", mountPoint)
	}
	unmount()
	defer unmount()
	staging := host.StagingPath(dir)
	if err := errors.Join(
		j.Host.Files.RemoveAll(staging),
		j.Host.Files.MkdirAll(filepath.Dir(dir), 0o755),
		j.Host.Files.MkdirAll(mountPoint, 0o700),
	); err != nil {
		return err
	}
	if _, err := j.Host.Ctr(ctx, runtime, "images", "mount", "--snapshotter", runtime.Snapshotter, reference, mountPoint); err != nil {
		return err
	}
	if _, err := j.Host.Programs.Run(ctx, "cp", "-R", "--no-dereference", mountPoint, staging); err != nil {
		return err
	}
	if _, err := j.Host.Programs.Run(ctx, "sync", "--file-system", staging); err != nil {
		return err
	}
	// Once dir exists, no later run would unmount the image.
	unmount()
	return j.Host.Files.Rename(staging, dir)
}
