package plan

import (
	"fmt"
	"testing"
)

func TestAddonsGoInOrderAndTheirObjectsLast(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	next := func() string {
		task := c.decide()[0]
		c.finish(task)
		return task.String()
	}
	c.edit(func(s *Spec) { s.Manifests = []Manifest{{Source: "a", Text: "1"}, {Source: "b", Text: "2"}} })
	want(t, "the tasks", fmt.Sprint([]string{next(), next(), next(), next()}), "[apply-addon manifest a await-addon manifest a apply-addon manifest b await-addon manifest b]")
	c.edit(func(s *Spec) { s.Manifests = []Manifest{{Source: "b", Text: "3"}} })
	want(t, "the tasks", fmt.Sprint([]string{next(), next(), next()}), "[apply-addon manifest b await-addon manifest b delete-orphans]")
}

func TestAddonsWaitForTheLeadersNewAgent(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	before := c.s.Addons["CoreDNS"].Digest
	c.edit(func(s *Spec) { s.Agents = map[string]string{"": "new"} })
	c.run()
	want(t, "CoreDNS under the old agent", c.s.Addons["CoreDNS"].Digest, before)
	want(t, "the tasks of the old agent", len(c.decide()), 0)
	report := c.o.Reports["m1"].Report
	report.Agent = "new"
	c.hear("m1", report)
	c.run()
	want(t, "CoreDNS is as it was", c.s.Addons["CoreDNS"].Digest == before, false)
}
