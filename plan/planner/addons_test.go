package planner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestAddonsGoInOrderAndTheirObjectsLast(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	next := func() string {
		task := c.decide()[0]
		c.finish(task)
		return task.String()
	}
	c.edit(func(s *plan.Spec) { s.Manifests = []plan.Manifest{{Source: "a", Text: "1"}, {Source: "b", Text: "2"}} })
	want(
		t,
		"the tasks",
		fmt.Sprint([]string{next(), next(), next(), next()}),
		"[apply-addon manifest a await-addon manifest a apply-addon manifest b await-addon manifest b]",
	)
	c.edit(func(s *plan.Spec) { s.Manifests = []plan.Manifest{{Source: "b", Text: "3"}} })
	want(t, "the tasks", fmt.Sprint([]string{next(), next(), next()}), "[apply-addon manifest b await-addon manifest b delete-orphans]")
}

func TestNewAgentsApplyTheirAddonsAndDisruptNoHost(t *testing.T) {
	c := installed(t, testSpec(3, 2))
	before := c.s.Addons["CoreDNS"].Digest
	c.edit(func(s *plan.Spec) { s.Agents = map[string]string{"": "new"} })
	want(t, "the rollout", c.run(), "")
	want(t, "CoreDNS is as it was", c.s.Addons["CoreDNS"].Digest == before, false)
}

func TestNewAgentsAloneKeepToTheMaintenanceWindow(t *testing.T) {
	s := installed(t, testSpec(1, 0)).s
	s.Automatic = true
	next := s.Spec
	next.Agents = map[string]string{"": "new"}
	want(t, "automatic with new agents", s.Propose(next).Automatic, true)
	next.CertSANs = []string{"edited"}
	want(t, "automatic with an edit too", s.Propose(next).Automatic, false)
}
