package preflight

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/plan"
)

// neededModules includes those that the install leaves to the kernel to load.
func neededModules(network plan.Network) []host.Module {
	return slices.Concat(host.Modules, proxyModules(network))
}

func proxyModules(network plan.Network) []host.Module {
	if network.ProxyMode == "ipvs" {
		return []host.Module{host.IPVS}
	}
	return nil
}

func (s *inspection) checkModules(ctx context.Context, modules []host.Module) {
	for _, module := range modules {
		if host.Local.Loaded(module) {
			continue
		}
		if s.Facts.Container {
			s.refuse("kernel", "run `modprobe "+module.Name+"` on the machine that runs this container", "the module %s is not loaded", module.Name)
		} else if _, err := command.Run(ctx, "modprobe", "--dry-run", module.Name); err != nil {
			s.refuse("kernel", "install kmod, and the modules of the running kernel", "the module %s cannot be loaded", module.Name)
		}
	}
}

func (s *inspection) checkKernel(ctx context.Context) {
	s.checkModules(ctx, neededModules(s.request.Network))
	unified, err := os.ReadFile("/sys/fs/cgroup/cgroup.controllers")
	for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
		if (err == nil && slices.Contains(strings.Fields(string(unified)), controller)) ||
			(err != nil && host.Local.Exists("/sys/fs/cgroup/"+controller)) {
			continue
		}
		s.refuse("cgroups", "add cgroup_enable="+controller+" to the kernel's command line", "the cgroup controller %s is missing", controller)
	}
	if swaps, _ := os.ReadFile("/proc/swaps"); strings.Count(string(swaps), "\n") > 1 && !s.Facts.Container {
		s.warn("swap", "turn it off if Secrets must never reach a disk", "swap is on, and stays on")
	}
}

func (s *inspection) checkTools() {
	tools := []string{"mount", "umount", "iptables-restore", "iptables-save"}
	if _, err := exec.LookPath("iptables"); err != nil {
		// The install then lends the host those of kube-proxy's image.
		tools = []string{"mount", "umount", "chroot"}
	}
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			s.refuse("tools", "install the distribution's package that has it", "%s is not installed", tool)
		}
	}
}

func (s *inspection) checkForeignCluster() {
	root := s.request.DataRoot
	paths := []string{plan.KubernetesDir, "/var/lib/kubelet", root.Kubelet(), plan.BinDir + "/kubelet", plan.BinDir + "/kubeadm"}
	if s.request.Role == plan.Master {
		paths = append(paths, root.Etcd())
	}
	for _, dir := range []string{"/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"} {
		paths = append(paths, dir+"/kubelet.service", dir+"/kubelet.service.d", dir+"/k3s.service", dir+"/k3s-agent.service")
	}
	if found := occupied(paths); len(found) > 0 {
		s.refuse("cluster", "remove that installation with the tool that made it; sealer never takes one over",
			"another Kubernetes is or was installed: %s", strings.Join(found, ", "))
	}
}

func occupied(paths []string) []string {
	return slices.Compact(slices.DeleteFunc(paths, host.Local.Vacant))
}

func (s *inspection) checkRuntime(ctx context.Context) {
	runtime, err := host.Local.FindRuntime(ctx)
	if known, ok := errors.AsType[host.RuntimeError](err); ok {
		s.refuse("runtime", known.Remedy, "%s", known.Problem)
		return
	}
	if err != nil {
		s.refuse("runtime", "repair or remove that runtime; sealer never changes one that it did not install", "%v", err)
		return
	}
	s.Facts.CgroupDriver, s.Facts.ForeignRuntime = runtime.CgroupDriver, runtime.Foreign
	if runtime.Foreign {
		s.warn(
			"runtime",
			"remove it first to get the cluster image's own, under dataRoot",
			"the containerd that is installed will be used as it is",
		)
		s.judgeContainerd(host.Local.ContainerdVersion(ctx, runtime))
	} else {
		paths := []string{s.request.DataRoot.Containerd(), "/etc/containerd/config.toml", "/etc/containerd/certs.d"}
		for _, program := range []string{"containerd-shim-runc-v2", "ctr", "runc"} {
			paths = append(paths, filepath.Join(plan.BinDir, program))
		}
		if found := occupied(paths); len(found) > 0 {
			s.refuse(
				"runtime",
				"move them aside; sealer never overwrites them",
				"parts of another container runtime are in the way: %s",
				strings.Join(found, ", "),
			)
		}
	}
	s.checkExec(fileSystemOf, runtime.CNIBinDir)
	if s.request.Network.Plugin == plan.PluginFlannel {
		s.checkCNI(ctx, runtime.CNIConfDir, runtime.CNIBinDir)
	}
}

func (s *inspection) judgeContainerd(version string) {
	const remedy = "install a release that fits, or remove it to get the cluster image's own"
	kubernetes := s.request.Kubernetes
	if err := plan.MayRunOnContainerd(kubernetes, version); err != nil {
		s.refuse("runtime", remedy, "%v", err)
	} else if least := plan.RecommendedContainerd(kubernetes); plan.Before(version, least) {
		s.warn(
			"runtime",
			remedy,
			"containerd %s is older than %s, the oldest that its project lists for Kubernetes %s",
			version,
			least,
			kubernetes,
		)
	}
}
