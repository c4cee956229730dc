package steps

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.EnforcePolicy, job.enforcePolicy, brief, seeNodeLog+"; network.policy: false does without")
}

// enforcesPolicy is for the step that declares the pod network. That is never declared for a moment without
// its policies, and the policies go when this step leaves the plan.
func (j job) enforcesPolicy() bool {
	_, planned := j.plan.Step(plan.EnforcePolicy)
	return planned
}

// enforcePolicy comes before containerd is given the pod network, so that a new host's first pod finds the rules in force.
func (j job) enforcePolicy(ctx context.Context) error {
	// Pods have link-local IPv6 addresses in any cluster, unless the kernel has no IPv6.
	if j.Host.Exists("/proc/sys/net/bridge/bridge-nf-call-ip6tables") {
		if err := j.Host.EnableSysctl("net.bridge.bridge-nf-call-ip6tables"); err != nil {
			return err
		}
	}
	err := await(ctx, j.verifyPolicy)
	// A new or changing host may be ahead of its ClusterRole or its pod subnet. Any other has nothing to wait for but the answer.
	settled := j.Host.Journal.Read().AppliedGeneration == j.plan.Stamp.Generation
	if waiting, waits := errors.AsType[runner.Waiting](err); waits && settled && !errors.Is(err, nodeservices.ErrUnanswered) {
		err = waiting.Err
	}
	return j.withLog(ctx, units.Node.Name, err)
}

func (j job) verifyPolicy(ctx context.Context) error {
	if err := j.Probes.Service(ctx, nodeservices.NetworkPolicyService); err != nil {
		return fmt.Errorf("NetworkPolicy is not enforced as declared: %w", err)
	}
	return nil
}
