package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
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

func TestADeferredManifestIsTriedAgainAfterEachChart(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.edit(func(s *plan.Spec) {
		s.Manifests = []plan.Manifest{{Source: "issuer", Text: "1"}}
		s.Charts = []plan.Chart{{Namespace: "n", Name: "other"}, {Namespace: "n", Name: "needed"}, {Namespace: "n", Name: "user"}}
	})
	var order []string
	for tasks := c.decide(); len(tasks) > 0 && len(order) < 20; tasks = c.decide() {
		task := tasks[0]
		order = append(order, task.String())
		if task.Addon.Name == "chart n/other" {
			want(t, "what is tried beside the chart", fmt.Sprint(tasks[1:]), "[apply-addon manifest issuer]")
		}
		if task.Deferral == "" || c.s.Addons["chart n/needed"].Ready {
			c.finish(task)
			continue
		}
		c.commit(c.s.RecordAddon(task.Addon.Name, fsm.AddonRecord{Objects: []plan.Object{{Kind: "Issuer"}}, Deferral: task.Deferral}))
	}
	want(t, "the tasks", strings.ReplaceAll(strings.Join(order[:10], ", "), "-addon", ""),
		"apply manifest issuer, apply chart n/other, await chart n/other, apply manifest issuer, apply chart n/needed, await chart n/needed, "+
			"apply manifest issuer, await manifest issuer, apply chart n/user, await chart n/user")
}

func TestACustomResourceIsWaitedForLast(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.edit(func(s *plan.Spec) { s.Manifests = []plan.Manifest{{Source: "a", Text: "1"}, {Source: "b", Text: "2"}} })
	first := c.decide()[0].Addon
	c.commit(c.s.RecordAddon(first.Name, fsm.AddonRecord{Digest: first.Digest, WorkloadsUp: true}))
	c.finish(c.decide()[0])
	c.finish(c.decide()[0])
	want(t, "the tasks", fmt.Sprint(c.decide()), "[await-addon manifest a]")
}
