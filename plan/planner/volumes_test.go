package planner

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestLocalVolumesComeChangeAndGoWithoutARollout(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	for _, step := range []struct {
		local      plan.LocalStorage
		path, line string
		tasks      string
	}{
		{plan.LocalStorage{Enabled: true}, "/var/lib/sealer-volumes", "install storage.local", ""},
		{plan.LocalStorage{Enabled: true, Path: "/data"}, "/data", "the volumes in /var/lib/sealer-volumes stay there, and pods go on using them", ""},
		{plan.LocalStorage{}, "", "the volumes in /data stay there, and pods go on using them", "delete-orphans"},
	} {
		before := c.s.Spec
		c.edit(func(s *plan.Spec) { s.Storage.Local = step.local })
		review, err := ReviewSpec(before, c.s.Spec, nil)
		if err != nil || review.Disrupts || !slices.Contains(review.Cluster, step.line) {
			t.Errorf("%+v: the review is %+v: %v", step.local, review, err)
		}
		want(t, "it needs --prune", len(Uninstalled(before.Settings, c.s.Spec.Settings)) > 0, !step.local.Enabled)
		want(t, "the rollout", c.run(), step.tasks)
		_, applied := c.s.Addons[volumesAddon]
		want(t, "the addon is applied", applied, step.local.Enabled)
		for id, p := range c.s.Plans {
			input, _ := plan.InputOf[plan.VolumesInput](p, plan.ServeVolumes)
			want(t, "the path of "+id, input.Path, step.path)
		}
	}
}

func TestOnOldKubernetesManifestsWaitForTheDefaultClass(t *testing.T) {
	for version, tasks := range map[string]string{"v1.25.0": "[]", "v1.26.0": "[apply-addon manifest claims]"} {
		spec := testSpec(1, 0)
		spec.Image.Kubernetes, spec.Storage.Local.Enabled = version, true
		c := installed(t, spec)
		c.edit(func(s *plan.Spec) { s.Manifests = []plan.Manifest{{Source: "claims", Text: "1"}} })
		want(t, version+" with the class", fmt.Sprint(c.decide()), "[apply-addon manifest claims]")
		report := c.o.Reports[c.o.Leader].Report
		report.Done = slices.DeleteFunc(slices.Clone(report.Done), func(kind plan.StepKind) bool { return kind == plan.ServeVolumes })
		c.hear(c.o.Leader, report)
		want(t, version+" without it", fmt.Sprint(c.decide()), tasks)
	}
}
