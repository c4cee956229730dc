package steps

import (
	"context"
	"errors"
	"testing"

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

type refusedRules struct{ Probes }

func (refusedRules) NetworkPolicy(context.Context) error { return errors.New("the kernel refuses") }

func TestAHostThatEnforcesNoPolicyGetsNoPod(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		const conflist = "/etc/cni/net.d/10-sealer.conflist"
		n.wantFile(conflist, n.Text(podNetworkConflist))
		n.Delete(conflist)
		n.agent.Probes = refusedRules{n.agent.Probes}
		_ = n.planPolicy(true).wantError("the kernel refuses")
		n.wantFile(conflist, "")
	})
}
