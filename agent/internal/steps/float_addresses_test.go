package steps

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

func floatingAddresses(s *plan.Spec) {
	s.ControlPlaneVIP = netip.MustParseAddr("192.0.2.10")
	s.LoadBalancer.Addresses = plan.AddressRanges{plan.RangeOf(netip.MustParsePrefix("192.0.2.208/28"))}
}

func (n *node) floating() *nodeservices.Floating {
	config, err := nodeservices.Load(n.Path(plan.NodeServices))
	must(n.t, err)
	return config.Floating
}

var floatingScenarios = []scenario{
	{"a master gets floating addresses", func(t *testing.T) *node {
		n := installed(t, "m1")
		floatingAddresses(&n.spec)
		n.replan(false)
		return n
	}, func(n *node) {
		n.wantChanges("restart")
		n.wantChanges("stop the pod")
		if got := n.floating(); got == nil || got.VIP != n.spec.ControlPlaneVIP ||
			!slices.Equal(got.LoadBalancer, n.spec.LoadBalancer.Addresses) {
			n.t.Errorf("the node services have %+v", got)
		}
	}},

	{"a worker drops its floating addresses", func(t *testing.T) *node {
		n := installed(t, "w1")
		plain := n.spec
		floatingAddresses(&n.spec)
		n.replan(false)
		n.converge().spec = plain
		n.replan(false)
		return n
	}, func(n *node) {
		if got := n.floating(); got != nil {
			n.t.Errorf("the node services have %+v", got)
		}
	}},
}

func init() { scenarios = append(scenarios, floatingScenarios...) }

type asideRecorder struct {
	Probes
	calls *[]bool
}

func (r asideRecorder) StandAside(_ context.Context, aside bool) { *r.calls = append(*r.calls, aside) }

// A slot ends within a generation, where a change of a file would count as a repair.
func TestStandingAsideNeedsNoPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := floatingScenarios[0].start(t).converge()
		n.restartAgent()
		var calls []bool
		n.agent.Probes = asideRecorder{n.agent.Probes, &calls}
		for _, aside := range []bool{true, false} {
			editInput(n, plan.FloatAddresses, func(in *plan.FloatingInput) { in.StandAside = aside })
			n.converge()
		}
		if fmt.Sprint(calls) != "[true false]" || len(n.asked) > 0 {
			t.Errorf("it stood aside %v, and asked for %q", calls, n.asked)
		}
	})
}
