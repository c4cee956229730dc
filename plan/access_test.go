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
