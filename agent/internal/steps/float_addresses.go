package steps

import (
	"context"

	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.FloatAddresses, job.floatAddresses, brief, seeNodeLog)
	define(plan.ServeLoadBalancer, job.ensureNodeServicesCredential, brief, "check that a master's agent runs")
}

// floatAddresses does not wait for an address to be held: no one host decides that, and the leader learns it from the reports.
func (j job) floatAddresses(ctx context.Context, input plan.FloatingInput) error {
	err := j.configureNode(func(c *nodeservices.Config) {
		c.Floating = &nodeservices.Floating{
			ClusterID: j.plan.Stamp.ClusterID, NodeName: j.plan.Host.NodeName, VIP: input.VIP, LoadBalancer: input.LoadBalancer,
			Kubeconfig: nodeServicesKubeconfig,
		}
	})
	if err == nil && input.VIP.IsValid() && j.plan.Host.Role == plan.Master {
		j.Probes.StandAside(ctx, input.StandAside && !j.plan.Paused)
	}
	return err
}

// keptFloating lets serve-api-proxy turn the addresses off once their step has left the plan. No barrier comes between the two steps.
func (j job) keptFloating(c *nodeservices.Config) *nodeservices.Floating {
	if _, planned := j.plan.Step(plan.FloatAddresses); !planned {
		return nil
	}
	return c.Floating
}

func (*localProbes) StandAside(ctx context.Context, aside bool) {
	nodeservices.StandAside(ctx, plan.NodeServicesSocket, aside)
}
