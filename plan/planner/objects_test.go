package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func (c *scene) leftovers() string { return fmt.Sprint(NewDesired(c.s).Summarize(c.o).Leftovers) }

func TestARestoreDeletesNoneOfTheBackupsObjects(t *testing.T) {
	spec := testSpec(1, 0)
	spec.Manifests = []plan.Manifest{{Source: "a", Text: "1"}, {Source: "b", Text: "2"}}
	c := installed(t, spec)
	c.run()
	restore := c.s.RestoreFrom("sha256:1")
	spec.Manifests = spec.Manifests[:1]
	c.commit(fsm.SetSpec{Spec: spec, Seen: c.s.Stamp.Generation, Restore: &restore})
	c.run()
	c.commit(fsm.RecordEtcd{ClusterID: 8, MemberIDs: map[string]uint64{"m1": 2}})
	want(t, "the leftovers before the addons are back", c.leftovers(), "[]")
	want(t, "a deletion", strings.Contains(c.run(), string(plan.DeleteOrphans)), false)
	want(t, "the leftovers", c.leftovers(), "[Of manifest b]")

	c.edit(func(s *plan.Spec) { s.Prune = c.s.Leftovers })
	want(t, "the tasks after a prune", c.run(), "delete-orphans")
	want(t, "the leftovers after it", len(c.s.Leftovers), 0)
}

func TestANamedLeftoverGoesWhileItsSuccessorIsNotUp(t *testing.T) {
	c, old := installed(t, testSpec(1, 0)), []plan.Object{{Kind: "DaemonSet", Name: "old"}}
	c.edit(func(s *plan.Spec) { s.Charts, s.Prune = []plan.Chart{{Name: "shop"}}, old })
	c.s.Leftovers = old
	deletes := func() bool {
		return slices.ContainsFunc(c.decide(), func(t Task) bool { return t.Kind == plan.DeleteOrphans })
	}
	want(t, "a deletion before the chart is applied", deletes(), false)
	c.finish(c.decide()[0])
	want(t, "a deletion while it is awaited", deletes(), true)
}

func TestTheReviewNamesAProtectionThatGoes(t *testing.T) {
	before := testSpec(1, 0)
	before.Kubernetes.AuditLog = true
	review, err := ReviewSpec(before, testSpec(1, 0), nil)
	want(t, "the error", err, nil)
	want(t, "it is named", slices.Contains(review.Cluster, "turn auditLog off"), true)
}
