package steps

import (
	"context"

	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.GuardMetadata, job.guardMetadata, brief, "check that the kernel has nftables; "+seeNodeLog)
}

// guardMetadata is never undone but by an uninstall, since the instance keeps its role after the spec has dropped it.
func (j job) guardMetadata(ctx context.Context) error {
	err := j.configureNode(func(c *nodeservices.Config) {
		c.MetadataGuard = nodeservices.MetadataGuard{Service: plan.CloudMetadata, Host: j.plan.Host.IP}
	})
	if err != nil {
		return err
	}
	return j.awaitNode(ctx, j.Probes.MetadataGuard)
}
