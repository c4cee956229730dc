package steps

import (
	"context"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.ConfigureKubectl, job.configureKubectl, brief, "make room in root's home, or put a file of your own at "+host.RootKubeconfig)
}

// configureKubectl acts only on the way to a new generation. Root's home is not ours to repair, and the cluster needs nothing there.
func (j job) configureKubectl(context.Context) error {
	if j.Host.Journal.Read().AppliedGeneration == j.plan.Stamp.Generation {
		return nil
	}
	return j.Host.WriteRootKubeconfig()
}
