package steps

import (
	"context"
	"errors"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

const bridgeIPv6 = "/proc/sys/net/bridge/bridge-nf-call-ip6tables"

func (n *node) planPolicy(on bool) *node {
	n.spec.Network.Policy = on
	n.replan(false)
	return n
}

func (n *node) wantPolicy(on bool) {
	n.t.Helper()
	config, err := nodeservices.Load(n.Path(plan.NodeServices))
	if err != nil || config.NetworkPolicy != on || config.PodNetwork == nil {
		n.t.Errorf("the node services have %+v: %v", config, err)
	}
}

var policyTurnedOn = scenario{"a worker enforces NetworkPolicy", func(t *testing.T) *node {
	n := installed(t, "w1")
	n.Put(bridgeIPv6, "0\n")
	return n.planPolicy(true)
}, func(n *node) {
	n.wantPolicy(true)
	n.wantFile(bridgeIPv6, "1\n")
	n.wantChanges("restart")
	n.wantChanges("stop the pod")
}}

var policyTurnedOff = scenario{"a worker no longer enforces NetworkPolicy", func(t *testing.T) *node {
	return installed(t, "w1").planPolicy(true).converge().planPolicy(false)
}, func(n *node) {
	n.wantPolicy(false)
	n.wantChanges("restart")
}}

// A pod network without it would have the node services remove the rules.
func TestALostFileComesBackWithThePolicyAtOnce(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.planPolicy(true).converge().Delete(plan.NodeServices)
		n.restartAgent()
		n.through(plan.StartPodNetwork).wantPolicy(true)
	})
}

type policyFault struct {
	Probes
	err error
}

func (p policyFault) Service(ctx context.Context, name nodeservices.Service) error {
	if name == nodeservices.NetworkPolicyService {
		return p.err
	}
	return p.Probes.Service(ctx, name)
}

var errRulesRefused = errors.New("the kernel refuses")

func TestOnlyASettledHostTellsAPolicyFaultAtOnce(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.planPolicy(true).converge()
		wantWaiting := func(fault error, want bool) {
			n.agent.Probes = policyFault{n.agent.Probes, fault}
			if err := n.wantError(fault.Error()); errors.As(err, new(runner.Waiting)) != want {
				n.t.Errorf("with %q the step waits: %t", fault, !want)
			}
		}
		wantWaiting(errRulesRefused, false)
		wantWaiting(nodeservices.ErrUnanswered, true)
		n.replan(false)
		wantWaiting(errRulesRefused, true)
	})
}

func TestAHostThatEnforcesNoPolicyGetsNoPod(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		const conflist = "/etc/cni/net.d/10-sealer.conflist"
		n.wantFile(conflist, n.Text(podNetworkConflist))
		n.Delete(conflist)
		n.agent.Probes = policyFault{n.agent.Probes, errRulesRefused}
		_ = n.planPolicy(true).wantError("the kernel refuses")
		n.wantFile(conflist, "")
	})
}
