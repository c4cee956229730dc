package tasks

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

func widgetsCRD(metadata string, fields ...string) string {
	return `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.acme.test, ` + metadata + `}
spec:
  versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {properties: {spec: {properties: {` + strings.Join(fields, ": {}, ") + `: {}}}}}}}]
`
}

func (s addonScene) crdHas(field string) bool {
	return strings.Contains(fmt.Sprint(s.objects["/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.acme.test"]), field)
}

func TestOnlyANewerChartTakesAFieldFromItsCRD(t *testing.T) {
	s := newAddonScene(t)
	for _, step := range []struct{ version, has, want, lacks string }{
		{"1.0.0", "size", "size", "colour"},
		{"1.0.0", "size colour", "size colour", "weight"},
		{"1.0.0", "size", "size colour", "weight"},
		{"3.0.0", "size weight", "size weight", "colour"},
		{"1.0.0", "size colour", "size weight", "colour"},
		{"2.0.0", "size colour", "size weight", "colour"},
	} {
		s.version, s.crds = step.version, widgetsCRD("", strings.Fields(step.has)...)
		must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
		for field := range strings.FieldsSeq(step.want) {
			if !s.crdHas(field) || s.crdHas(step.lacks) {
				t.Fatalf("after %+v, the CRD lacks %s or has %s", step, field, step.lacks)
			}
		}
	}
	s.forget("chart acme")
	s.wantAfterDeletions("widgets.acme.test")
}

func TestAChartUpgradesOnlyItsOwnCRDs(t *testing.T) {
	madeBy := func(manager, at string) func(addonScene) {
		return func(s addonScene) {
			s.create(widgetsCRD("creationTimestamp: '2030-01-01T"+at+"Z', managedFields: [{manager: "+manager+"}]", "size"))
		}
	}
	otherChart := func(s addonScene) {
		s.crds = widgetsCRD("", "size")
		must(t, s.applyChart("other", objectsOf("ConfigMap other")))
	}
	inManifest := func(s addonScene) { must(t, s.applyManifest("a", widgetsCRD("", "size"))) }
	for name, c := range map[string]struct {
		make     func(addonScene)
		upgraded bool
	}{
		"Helm's, at the install": {madeBy("helm", "11:59:58"), true},
		"Helm's, long before":    {madeBy("helm", "11:00:00"), false},
		"Helm's, later":          {madeBy("helm", "12:00:30"), false},
		"kubectl's":              {madeBy("kubectl", "11:59:58"), false},
		"another chart's":        {otherChart, false},
		"a manifest's":           {inManifest, false},
		"a removed chart's":      {func(s addonScene) { otherChart(s); s.forget("chart other") }, true},
		"a removed manifest's":   {func(s addonScene) { inManifest(s); s.forget("a") }, true},
	} {
		s := newAddonScene(t)
		must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
		c.make(s)
		s.version, s.crds = "2.0.0", widgetsCRD("", "size", "colour")
		must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
		if s.crdHas("colour") != c.upgraded {
			t.Errorf("%s: upgraded is %t", name, !c.upgraded)
		}
	}
}

func TestATemplatesCRDGoesBackOnlyIfNoObjectLosesAField(t *testing.T) {
	s := newAddonScene(t)
	s.version = "2.0.0"
	must(t, s.applyChart("acme", widgetsCRD("", "size", "colour")))
	s.create(objectsOf("Widget w") + "spec: {size: 1, colour: red}")
	s.version = "1.0.0"
	err := s.applyChart("acme", widgetsCRD("", "size"))
	if err == nil || !strings.Contains(err.Error(), "Widget w would lose its spec.colour") || !s.crdHas("colour") {
		t.Errorf("the rollback gave %v", err)
	}
	s.create(objectsOf("Widget w") + "spec: {size: 1}")
	must(t, s.applyChart("acme", widgetsCRD("", "size")))
}

func hookOf(kind, event, phase string, policies ...string) map[string]any {
	text := "apiVersion: v1\nkind: " + kind + "\nmetadata: {name: hook, namespace: acme, annotations: {helm.sh/hook: " + event + "}}"
	return map[string]any{
		"manifest":        text,
		"events":          []string{event},
		"last_run":        map[string]string{"phase": phase},
		"delete_policies": policies,
	}
}

// leaveRelease installs a chart, and then has its one revision end with this status and this hook.
func (s addonScene) leaveRelease(text, status string, hook map[string]any) {
	must(s.t, s.applyChart("acme", text))
	s.storeRelease("acme", "shop", text, status, hook)
	s.create(hook["manifest"].(string))
	s.installs = 0
}

func TestOnlyAnInstallThatNeverSucceededIsRepeated(t *testing.T) {
	settings := objectsOf("ConfigMap settings")
	for _, c := range []struct {
		status, event, phase string
		installs             int
	}{
		{"failed", "post-install", "Failed", 1},
		{"pending-install", "post-install", "Running", 1},
		{"uninstalling", "post-install", "Failed", 1},
		{"uninstalling", "pre-delete", "Running", 0},
	} {
		s := newAddonScene(t)
		s.leaveRelease(settings+"data: {mistake: made}", c.status, hookOf("Pod", c.event, c.phase, "hook-succeeded"))
		must(t, s.applyChart("acme", settings))
		s.wantNames("settings")
		if data := s.objects["/api/v1/namespaces/acme/configmaps/settings"].Object["data"]; s.installs != c.installs || data != nil {
			t.Errorf("%+v: %d installs, and the data %v", c, s.installs, data)
		}
	}

	s := newAddonScene(t)
	s.leaveRelease(settings, "failed", hookOf("Pod", "post-upgrade", "Failed"))
	// Helm has pruned the revisions before it.
	s.objects[releasePath("acme", "shop")].SetLabels(map[string]string{"owner": "helm", "name": "shop", "status": "failed", "version": "12"})
	must(t, s.applyChart("acme", settings))
	if s.installs != 0 {
		t.Error("a release that may have been deployed was installed again")
	}
}

func TestAnInstallIsNotRepeatedAtTheCostOfAClaim(t *testing.T) {
	s, settings := newAddonScene(t), objectsOf("ConfigMap settings")
	s.leaveRelease(settings, "failed", hookOf("PersistentVolumeClaim", "pre-install", "Succeeded"))
	err := s.applyChart("acme", settings)
	if err == nil || !strings.Contains(err.Error(), "PersistentVolumeClaim acme/hook") || s.installs != 0 {
		t.Errorf("it gave %v", err)
	}
}

func TestWhatAFailedInstallMadeAndTheNextLacksIsALeftover(t *testing.T) {
	s := newAddonScene(t)
	s.leaveRelease(objectsOf("ConfigMap first", "ConfigMap both"), "failed", hookOf("Pod", "post-install", "Failed", "hook-succeeded"))
	must(t, s.applyChart("acme", objectsOf("ConfigMap both")))
	if left := fmt.Sprint(s.leader.State().Leftovers); left != "[ConfigMap acme/first]" {
		t.Errorf("the leftovers are %s", left)
	}
}

func TestAnAppsChartGetsItsCRDs(t *testing.T) {
	s, dir := newAddonScene(t), t.TempDir()
	const fakeHelm = `#!/bin/bash
[ "$1 $2 $3" = "template shop ./shop" ] || { echo '{}'; exit; }
while [ "$1" != --output-dir ]; do shift; done
mkdir -p "$2/shop/crds" && echo "$CRDS" >"$2/shop/crds/all.yaml"`
	must(t, os.WriteFile(dir+"/helm", []byte(fakeHelm), 0o700))
	s.edit(func(spec *plan.Spec) {
		spec.Launch.Commands = []string{"helm upgrade --install shop ./shop"}
		spec.Launch.Args = map[string]string{"PATH": dir + ":" + os.Getenv("PATH"), "CRDS": widgetsCRD("", "size")}
	})
	must(t, s.run(plan.ApplyAddon, appAddon))
	s.wantNames("widgets.acme.test")
}

func TestARefusedUninstallDoesNotChangeWhetherTheInstallSucceeded(t *testing.T) {
	settings := objectsOf("ConfigMap settings")
	for status, installs := range map[string]int{"failed": 1, "pending-install": 1, "deployed": 0} {
		s := newAddonScene(t)
		s.leaveRelease(settings, status, hookOf("Pod", "post-install", ""))
		s.forget("chart acme")
		s.refusing = "shop"
		if s.run(plan.DeleteOrphans, planner.Addon{}) == nil {
			t.Fatal("the uninstall was not refused")
		}
		s.storeRelease("acme", "shop", settings, "uninstalling", s.release("acme", "shop").Hooks...)
		must(t, s.applyChart("acme", settings))
		if s.installs != installs {
			t.Errorf("a release that was %s had %d installs", status, s.installs)
		}
	}

	s, hook := newAddonScene(t), hookOf("Pod", "pre-delete", "Failed")
	hook["events"] = []string{"pre-install", "pre-delete"}
	s.leaveRelease(settings, "uninstalling", hook)
	must(t, s.applyChart("acme", settings))
	if s.installs != 0 {
		t.Error("a deployed release was installed again, after a hook of both events had refused its uninstall")
	}
}

func TestAChartTakesNoFieldFromACRDThatAnotherAddonLeft(t *testing.T) {
	crd := widgetsCRD("", "size", "colour")
	for name, leave := range map[string]func(addonScene){
		"chart other": func(s addonScene) {
			s.crds = crd
			s.edit(func(spec *plan.Spec) {
				spec.Charts = []plan.Chart{{Name: "other", Namespace: "acme", Values: []string{""}}}
			})
			must(t, s.run(plan.ApplyAddon, planner.Addon{Name: "chart other", Kind: planner.ChartAddon, Digest: "1"}))
		},
		"a": func(s addonScene) { must(t, s.applyManifest("a", crd)) },
	} {
		s := newAddonScene(t)
		must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
		leave(s)
		s.forget(name)
		s.version, s.crds = "45.0.0", widgetsCRD("", "size")
		must(t, s.applyChart("acme", objectsOf("ConfigMap settings")))
		if !s.crdHas("colour") {
			t.Errorf("the CRD that %q left has lost a field", name)
		}
	}
}
