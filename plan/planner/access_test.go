package planner

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestARunningClusterGetsANewRoleBindingAndNothingElseChanges(t *testing.T) {
	all := plan.RoleBindings
	t.Cleanup(func() { plan.RoleBindings = all })
	plan.RoleBindings = all[:len(all)-1]
	c := installed(t, testSpec(3, 1))
	want(t, "the tasks before", len(c.decide()), 0)

	plan.RoleBindings = all
	d := NewDesired(c.s).Decide(c.o)
	want(t, "the changes", len(d.Changes), 0)
	want(
		t,
		"publishing alone",
		slices.EqualFunc(d.Tasks, []plan.TaskKind{plan.PublishConfig}, func(t Task, kind plan.TaskKind) bool { return t.Kind == kind }),
		true,
	)
}

func TestTheConfigurationIsPublishedThroughAMasterThatServes(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.edit(func(s *plan.Spec) { s.CertSANs = []string{"api.example.com"} })
	c.decide()
	c.converge("m1", "m2", "m3")
	want(t, "the API server while the leader's is up", c.decide()[0].Via.ID, "m1")

	c.hear("m1", plan.Report{Stamp: c.s.Plans["m1"].Stamp, Done: []plan.StepKind{plan.WriteControlPlane}})
	publish := c.decide()[0]
	want(t, "the task", publish.Kind, plan.PublishConfig)
	want(t, "the API server while the leader's is down", publish.Via.ID, "m2")
}
