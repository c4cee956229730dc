package planner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestTheStatusSaysWhatEachClosedBarrierWaitsFor(t *testing.T) {
	barriers := func(c *scene) string {
		c.decide()
		return fmt.Sprint(NewDesired(c.s).Summarize(c.o).Barriers)
	}
	c := bootstrapped(t, testSpec(3, 2))
	want(t, "at first", barriers(c), "[{pki 5 the leader to make the certificate authorities}]")
	c.commit(fsm.OpenPKI{KubernetesCA: "CA"})
	if got := barriers(c); !strings.Contains(got, "2 master(s) to serve the API; 0 do") {
		t.Errorf("with the authorities made, they are %s", got)
	}
	want(t, "at last", barriers(installed(t, testSpec(3, 2))), "[]")
}

func TestStatusSaysWhyAStalledInstallIsNotRepaired(t *testing.T) {
	c := installed(t, testSpec(1, 2), "w1", "w2")
	c.hear("w1", plan.Report{Done: []plan.StepKind{plan.StartKubelet}, Step: plan.AwaitServiceProxy, Failure: &plan.Failure{}})
	c.decide()
	want(
		t,
		"the error",
		NewDesired(c.s).Summarize(c.o).Hosts[1].Error,
		"its Node is missing, and is not repaired: 2 of 3 hosts are failing at once",
	)
}

func TestStatusNamesAMasterWhoseLogCannotGrow(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	report := c.o.Reports["m2"].Report
	report.LogFailure = "no space left on device"
	c.hear("m2", report)
	got := NewDesired(c.s).Summarize(c.o).Hosts[1]
	want(t, "the cause in its error", strings.Contains(got.Error, report.LogFailure), true)
	want(t, "whether it is done", got.Done, true)
}

func TestStatusNamesRecoverWhenQuorumIsGone(t *testing.T) {
	for name, cause := range map[string]func(*scene){
		"before the replacement": func(*scene) {},
		"during the replacement": func(c *scene) {
			c.loseEtcdData("m2")
			c.decide()
			want(t, "the seat", c.s.EtcdMembers["m2"].Status, fsm.MemberLeaving)
		},
	} {
		c := installed(t, testSpec(3, 3))
		cause(c)
		c.loseEtcdData("m2")
		c.hear("m1", plan.Report{Stamp: c.s.Plans["m1"].Stamp, Done: []plan.StepKind{plan.WriteControlPlane}})
		delete(c.o.Reports, "m3")
		c.decide()
		if got := NewDesired(c.s).Summarize(c.o).Hosts[1].Error; !strings.Contains(got, "sealer-seed recover") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestStatusNamesHostsThatMissedAnUpgradeOfTheAgents(t *testing.T) {
	c := installed(t, testSpec(1, 3), "w2", "w3")
	c.edit(func(s *plan.Spec) { s.Agents = map[string]string{"": "new"} })
	c.hear("m1", plan.Report{Agent: "new"})
	c.hear("w1", plan.Report{Agent: "old"})
	c.o.OtherFormats = map[string]time.Time{"w2": c.o.Now, "w3": c.o.Now.Add(-time.Hour)}
	status := NewDesired(c.s).Summarize(c.o)
	want(
		t,
		"the warnings",
		fmt.Sprint(status.Warnings),
		"[192.0.2.2: its agent is not the cluster's; run `sealer-seed apply --upgrade-agents`]",
	)
	want(t, "the refused host is told to upgrade", strings.Contains(status.Hosts[2].Error, "--upgrade-agents"), true)
	want(t, "the host that is off is told to", strings.Contains(status.Hosts[3].Error, "--upgrade-agents"), false)
}
