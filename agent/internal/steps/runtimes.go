package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.CheckRuntimes, job.checkRuntimes, brief, "install the binary on the host, or correct the pool's containerd.runtimes")
}

// taskBundles matches the directory that containerd keeps for each running container.
const taskBundles = "/run/containerd/io.containerd.runtime.v2.task/k8s.io/*/"

// checkRuntimes is needed as containerd looks for a runtime's binary only when a pod asks for it.
func (j job) checkRuntimes(context.Context) (missing error) {
	input, _ := plan.InputOf[plan.ContainerdInput](j.plan, plan.StartContainerd)
	for _, runtime := range input.Pool.Runtimes {
		info, err := j.Host.Stat(runtime.Binary)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			missing = errors.Join(
				missing,
				fmt.Errorf("the binary %s of the runtime %s is missing, or is not executable", runtime.Binary, runtime.Name),
			)
		}
	}
	return missing
}

// runsContainers reports whether a program is the runtime or the shim of a container, which could not be stopped without it.
func (j job) runsContainers(program string) bool {
	records := slices.Concat(j.Host.Glob(taskBundles+"runtime"), j.Host.Glob(taskBundles+"shim-binary-path"))
	return slices.ContainsFunc(records, func(record string) bool {
		named, _ := j.Host.ReadFile(record) // its container may have ended
		return string(named) == program
	})
}
