package plan

import (
	"slices"
	"testing"
)

func TestARunningClusterGetsANewRoleBindingAndNothingElseChanges(t *testing.T) {
	all := RoleBindings
	t.Cleanup(func() { RoleBindings = all })
	RoleBindings = all[:len(all)-1]
	c := installed(t, testSpec(3, 1))
	want(t, "the tasks before", len(c.decide()), 0)

	RoleBindings = all
	d := c.s.Outlook().Decide(c.o)
	want(t, "the changes", len(d.Changes), 0)
	want(t, "publishing alone", slices.EqualFunc(d.Tasks, []TaskKind{PublishConfig}, func(t Task, kind TaskKind) bool { return t.Kind == kind }), true)
}

func TestTheConfigurationIsPublishedThroughAMasterThatServes(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.edit(func(s *Spec) { s.CertSANs = []string{"api.example.com"} })
	c.decide()
	c.converge("m1", "m2", "m3")
	want(t, "the API server while the leader's is up", c.decide()[0].Via.ID, "m1")

	c.hear("m1", Report{Stamp: c.s.Plans["m1"].Stamp, Done: []StepKind{WriteControlPlane}})
	publish := c.decide()[0]
	want(t, "the task", publish.Kind, PublishConfig)
	want(t, "the API server while the leader's is down", publish.Via.ID, "m2")
}
