package planner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestARestoreIsRefusedWhereAMasterCouldNotFinishIt(t *testing.T) {
	says := func(r plan.Report) func(*scene) { return func(c *scene) { c.hear("m2", r) } }
	for name, test := range map[string]struct {
		cause   func(*scene)
		refusal string
	}{
		"a paused cluster":             {func(c *scene) { c.s.Paused = true }, "sealer-seed resume"},
		"a paused master":              {says(plan.Report{Paused: true}), "sealer-seed resume 192.0.2.2"},
		"a silent master":              {func(c *scene) { delete(c.o.Reports, "m2") }, "192.0.2.2"},
		"a full disk":                  {says(plan.Report{Phase: plan.PhaseAddons, FullDisk: "/var/lib/etcd"}), "/var/lib/etcd is full"},
		"a runtime that fails":         {says(plan.Report{Phase: plan.PhaseRuntime, Failure: &plan.Failure{Step: string(plan.StartContainerd), Message: "it exits"}}), "it exits"},
		"a plan that cannot be stored": {says(plan.Report{Phase: plan.PhaseAddons, Failure: &plan.Failure{Step: plan.StorePlan, Message: "read-only"}}), "read-only"},
		"an etcd that fails":           {says(plan.Report{Phase: plan.PhaseControlPlane, Failure: &plan.Failure{Step: string(plan.WriteControlPlane)}}), ""},
		"a paused worker":              {func(c *scene) { c.hear("w1", plan.Report{Paused: true}) }, ""},
	} {
		c := installed(t, testSpec(3, 1))
		test.cause(c)
		if err := NewDesired(c.s).Summarize(c.o).MayRestore(c.s.Spec); test.refusal == "" {
			want(t, "the refusal for "+name, err, nil)
		} else {
			wantText(t, "the refusal for "+name, fmt.Sprint(err), test.refusal)
		}
	}
}
