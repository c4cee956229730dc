package drift

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
)

const (
	settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {}}, data: {a: '1', b: '2'}}"
	login    = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}"
	claim    = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: first}}"
	web      = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, template: {spec: {containers: [
  {name: web, image: "web:1", ports: [{containerPort: 80, name: http}], env: [{name: MODE, value: calm}]}]}}}}`
	webhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook},
  webhooks: [{name: a, failurePolicy: Fail, clientConfig: {caBundle: Cg==, service: {name: hook, namespace: default}}}]}`
	inline = fsm.ManifestPrefix + "inline-1"
	// enough is the time in which the leader finds drift and mends it.
	enough = lookInterval + Tick
)

func joined(objects ...string) string { return strings.Join(objects, "\n---\n") }

func TestWhatIsDeletedOrEditedComesBackWithAnEvent(t *testing.T) {
	s := newScene(t, joined(settings, login, web))
	s.wantDrift()
	s.edit("kubectl-edit", "configmaps/settings", "data: {a: edited, b: null, theirs: '3'}")
	s.edit("kubectl-patch", "secrets/login", "data: {password: b3RoZXI=}")
	s.remove("deployments/web", "configmaps/coredns")
	s.wantDrift(
		"coredns (CoreDNS) was deleted",
		"differs in .data.a, .data.b;",
		"differs in .data.password;",
		"default/web ("+inline+") was deleted",
	)
	s.wantField("deployments/web", "kind", "<nil>")

	must(t, s.pass(enough))
	s.wantDrift()
	s.wantField("configmaps/settings", "data", "map[a:1 b:2 theirs:3]")
	s.wantField("secrets/login", "data.password", "aHVudGVyMg==")
	if told := fmt.Sprint(s.events); len(s.events) != 1 || s.events[0].Kind != plan.EventRepair || len(s.events[0].Details) != 4 ||
		strings.Contains(told, "hunter2") || strings.Contains(told, "aHVudGVy") || strings.Contains(told, "b3RoZXI") {
		t.Errorf("the events are %s", told)
	}
	if s.state.Addons[inline].Up() || !s.state.Addons["CoreDNS"].Ready {
		t.Errorf("only the addon whose workload came back is to be waited for: %+v", s.state.Addons)
	}
}

func TestAnObjectThatIsBeingReplacedIsLeftForOneTick(t *testing.T) {
	s := newScene(t, settings)
	s.remove("configmaps/settings")
	must(t, s.pass(lookInterval))
	s.wantField("configmaps/settings", "kind", "<nil>")
	s.create("kubectl-replace", settings)
	must(t, s.pass(enough))
	s.wantDrift()
	if len(s.events) > 0 {
		t.Errorf("the events are %v", s.events)
	}
}

func TestARemovedItemOfAListIsNamedOnce(t *testing.T) {
	s := newScene(t, web)
	s.edit("kubectl-set", "deployments/web", `spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}`)
	const container = `.spec.template.spec.containers[name="web"]`
	s.wantDrift(fmt.Sprintf(`in %s.env[name="MODE"], %[1]s.image, %[1]s.ports[containerPort=80,protocol="TCP"];`, container))
}

func TestWhatAWebhookChangedIsNoDrift(t *testing.T) {
	s := newScene(t)
	s.admit = func(before, after *manifest.Object) error {
		if before == nil && after.GetName() == "settings" {
			return unstructured.SetNestedField(after.Object, "mutated", "data", "a")
		}
		manifest.Annotate(after, "seen", fmt.Sprint(len(s.requests)))
		return nil
	}
	s.declare(settings)
	s.edit("kubectl-label", "configmaps/settings", "metadata: {labels: {theirs: kept}}")
	s.wantField("configmaps/settings", "data.a", "mutated")
	s.wantDrift()
}

func TestAControllersFieldIsNeverTouched(t *testing.T) {
	s := newScene(t, joined(web, webhook))
	s.edit("kube-controller-manager", "deployments/web", "spec: {replicas: 5}")
	s.edit("some-operator", "deployments/web", `spec: {template: {spec: {containers: [
  {name: web, image: "web:1", ports: [{containerPort: 80, name: theirs}], env: [{name: MODE, value: calm}]}]}}}`)
	s.edit("kubectl-set", "deployments/web", `spec: {template: {spec: {containers: [
  {name: web, image: "web:2", ports: [{containerPort: 80, name: theirs}], env: [{name: MODE, value: calm}]}]}}}`)
	s.edit("kubectl-patch", "validatingwebhookconfigurations/hook",
		"webhooks: [{name: a, failurePolicy: Ignore, clientConfig: {caBundle: Q0EK, service: {name: hook, namespace: default}}}]")
	must(t, s.pass(enough))
	s.wantDrift(`.spec.replicas, which is left to "kube-controller-manager"`, `left to "some-operator"`, ".caBundle, which is left")
	s.wantField("deployments/web", "spec.replicas", "5")
	s.wantField("deployments/web", "spec.template.spec.containers", "image:web:1 name:web ports:[map[containerPort:80 name:theirs]]")
	s.wantField("validatingwebhookconfigurations/hook", "webhooks", "caBundle:Q0EK")
	s.wantField("validatingwebhookconfigurations/hook", "webhooks", "failurePolicy:Fail")
}

func TestReplicasAreAnAutoscalersWhoeverSetThemLast(t *testing.T) {
	s := newScene(t, web)
	s.edit("kubectl", "deployments/web", "spec: {replicas: 5}")
	s.wantDrift("differs in .spec.replicas;")
	s.create("kubectl", `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: auto},
  spec: {scaleTargetRef: {kind: Deployment, name: web}}}`)
	must(t, s.pass(enough))
	s.wantDrift(`left to "HorizontalPodAutoscaler auto"`)
	s.wantField("deployments/web", "spec.replicas", "5")
}

// scaleToZero does as the scale subresource, which leaves the replicas without a manager.
func (s *scene) scaleToZero(key string) {
	s.edit("kubectl", key, "spec: {replicas: null}")
	s.objects[key].Object["spec"].(map[string]any)["replicas"] = int64(0)
}

func TestAWorkloadThatWasStoppedStartsOnlyOnceTheOperatorAgrees(t *testing.T) {
	for _, stop := range []func(*scene){
		func(s *scene) { s.scaleToZero("deployments/web") },
		func(s *scene) { s.edit("kubectl-edit", "deployments/web", "spec: {replicas: 0}") },
	} {
		s := newScene(t, web)
		stop(s)
		must(t, s.pass(2*enough))
		s.wantField("deployments/web", "spec.replicas", "0")
		s.answer(s.wantDrift(riskOfStarting)...)
		s.wantField("deployments/web", "spec.replicas", "1")
	}
}

func TestTheClustersOwnWorkloadIsStartedAgain(t *testing.T) {
	s := newScene(t)
	s.corefile = "---\n" + web
	s.elect()
	s.declare()
	s.scaleToZero("deployments/web")
	must(t, s.pass(enough))
	s.wantField("deployments/web", "spec.replicas", "1")
}

func TestAnAutoscalerMayScaleToZero(t *testing.T) {
	s := newScene(t, web)
	s.create("keda", `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: auto},
  spec: {scaleTargetRef: {kind: Deployment, name: web}}}`)
	s.scaleToZero("deployments/web")
	s.edit("kubectl-set", "deployments/web", `spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}`)
	must(t, s.pass(enough))
	s.wantDrift(`left to "HorizontalPodAutoscaler auto"`)
	s.wantField("deployments/web", "spec.template.spec.containers", "web:1")
	s.wantField("deployments/web", "spec.replicas", "0")
}

func TestAMendKeepsReplicasThatAnOldAPIDidNotRecord(t *testing.T) {
	s := newScene(t, web)
	s.objects["deployments/web"].Object["spec"].(map[string]any)["replicas"] = int64(5)
	s.edit("kubectl-set", "deployments/web", `spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}`)
	must(t, s.pass(enough))
	s.wantField("deployments/web", "spec.template.spec.containers", "web:1")
	s.wantField("deployments/web", "spec.replicas", "5")
}

func TestWhatHasServedOrIsIgnoredStaysAway(t *testing.T) {
	s := newScene(t, joined(settings,
		"{apiVersion: batch/v1, kind: Job, metadata: {name: once}}",
		"{apiVersion: v1, kind: Pod, metadata: {name: once}, spec: {restartPolicy: Never}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: once}, type: kubernetes.io/service-account-token}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: once, annotations: {sealer.aliyun.com/drift: ignore}}}"))
	s.remove("jobs/once", "pods/once", "secrets/once", "configmaps/once")
	s.edit("kubectl-edit", "configmaps/settings", "{metadata: {annotations: {sealer.aliyun.com/drift: ignore}}, data: {a: edited}}")
	must(t, s.pass(enough))
	s.wantDrift()
	if len(s.events) > 0 {
		t.Errorf("the events are %v", s.events)
	}
}

func TestWhatMayCostDataComesBackOnlyOnceTheOperatorWasTold(t *testing.T) {
	s := newScene(t, joined("{apiVersion: v1, kind: Namespace, metadata: {name: acme}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: acme}}", claim, webhook,
		"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 1, volumeClaimTemplates: [{}]}}"))
	s.remove("namespaces/acme", "configmaps/inside", "persistentvolumeclaims/data", "validatingwebhookconfigurations/hook")
	s.edit("kubectl", "statefulsets/db", "spec: {replicas: 3}")
	must(t, s.pass(2*enough))
	found := s.wantDrift(riskOfEmpty, riskOfNamespace, riskOfEmpty, riskOfNoCABundle, riskOfUndoing)
	untold := lists.Map(found, func(d plan.Drift) plan.Drift {
		d.Risk = ""
		return d
	})
	if report := s.answer(untold...); len(report.Mended) > 0 {
		t.Errorf("unasked, it mended %v", report.Mended)
	}
	s.answer(found...)
	s.wantDrift()
	if e := s.events[0]; e.By != "ann" || !strings.Contains(e.Details[0], riskOfEmpty) {
		t.Errorf("the event is %+v", e)
	}
}

func TestCustomResourcesAreJudgedByTheirLooks(t *testing.T) {
	for text, want := range map[string]string{
		"kind: ClusterIssuer, spec: {acme: {}}":                         "false false",
		"kind: Cluster, spec: {instances: [{dataVolumeClaimSpec: {}}]}": "false true",
		"kind: Restore":         "true false",
		"kind: PipelineRun":     "true false",
		"kind: ScheduledBackup": "false false",
	} {
		objects, err := manifest.Parse("---\n{apiVersion: acme.test/v1, metadata: {name: a}, " + text + "}")
		must(t, err)
		if got := fmt.Sprint(isOneOff(objects[0]), keepsData(objects[0])); got != want {
			t.Errorf("%s: one-off and keeps data are %s, want %s", text, got, want)
		}
	}
}

func TestAnEditedCorefileStaysUnlessAManifestDeclaresIt(t *testing.T) {
	s := newScene(t)
	s.edit("kubectl-edit", "configmaps/coredns", "data: {Corefile: edited}")
	must(t, s.pass(enough))
	s.answer(s.wantDrift(keptCorefile)...)
	s.wantField("configmaps/coredns", "data.Corefile", "edited")

	s.declare("{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: declared}}")
	s.wantDrift()
	s.remove("configmaps/coredns")
	must(t, s.pass(enough))
	s.wantField("configmaps/coredns", "data.Corefile", "declared")
}

func TestTwoManifestsDoNotFightOverOneObject(t *testing.T) {
	s := newScene(t, settings, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}, data: {c: '3'}}")
	s.wantDrift()
}

func TestTheLeaderGivesUpOnWhatKeepsChangingBack(t *testing.T) {
	s := newScene(t, settings)
	fight := func(rounds int) {
		for range rounds {
			s.remove("configmaps/settings")
			must(t, s.pass(enough))
		}
	}
	fight(fsm.MaxTries + 1)
	s.elect()
	s.o.Now = s.o.Now.Add(24 * time.Hour)
	must(t, s.pass(2*enough))
	s.wantDrift("was deleted")

	must(t, s.Commit(fsm.SetPaused(false)))
	fight(fsm.MaxTries)
	s.o.Now = s.o.Now.Add(2 * time.Hour)
	must(t, s.pass(enough))
	fight(1)
	s.wantDrift()
}

func TestOnlyApplyMendsWithoutAutoRepairAndNothingWhilePaused(t *testing.T) {
	s := newScene(t, settings)
	s.remove("configmaps/settings")
	s.state.Paused = true
	must(t, s.pass(2*enough))
	s.answer(s.wantDrift("was deleted")...)
	s.state.Paused, s.state.Spec.ReportOnly = false, true
	must(t, s.pass(2*enough))
	s.answer(s.wantDrift("was deleted")...)
	s.wantDrift()
}

func TestTheFirstReleasesDriftWaitsForTheOperator(t *testing.T) {
	s := newScene(t, settings)
	record := s.state.Addons[inline]
	record.AdoptedKnown = false
	s.state.Addons[inline] = record
	s.elect()
	s.edit("kubectl-edit", "configmaps/settings", "data: {a: theirs}")
	must(t, s.pass(2*enough))
	s.answer(s.wantDrift(riskOfInherited)...)
	must(t, s.pass(enough))
	s.remove("configmaps/settings")
	must(t, s.pass(enough))
	s.wantDrift()
}

func TestAChartsObjectComesBackAsHelms(t *testing.T) {
	s := newScene(t)
	s.install(joined(settings, web), "deployed")
	s.edit("kubectl", "deployments/web", "spec: {replicas: 5}")
	s.remove("configmaps/settings")
	s.wantDrift("settings (chart default/shop) was deleted")
	must(t, s.pass(enough))
	s.wantField("configmaps/settings", "metadata.annotations", "meta.helm.sh/release-name:shop")
	s.wantField("configmaps/settings", "metadata.managedFields", "manager:helm")

	s.edit("helm", "secrets/shop.v1", "metadata: {labels: {status: uninstalling}}")
	s.remove("configmaps/settings", "deployments/web")
	s.wantDrift()
	s.remove("secrets/shop.v1")
	must(t, s.pass(2*enough))
	s.answer(s.wantDrift(riskOfReinstall)...)
	if s.state.Addons["chart default/shop"].Digest != "" {
		t.Error("the chart is not to be installed again")
	}
}

func TestARefusalIsToldWithoutASecretsValue(t *testing.T) {
	s := newScene(t, login)
	s.admit = func(_, _ *manifest.Object) error {
		return apierrors.NewForbidden(schema.GroupResource{}, "login", errors.New("hunter2 is too short"))
	}
	s.edit("kubectl-edit", "secrets/login", "data: {password: b3RoZXI=}")
	s.wantDrift("differs in .data.password, and stays so: the API refuses to change it back (it answers Forbidden)")
	s.remove("secrets/login")
	warning := s.pass(enough)
	report := s.answer(s.wantDrift("was deleted")...)
	for _, told := range []string{fmt.Sprint(warning), fmt.Sprint(report.Failures)} {
		if !strings.Contains(told, "does not take it back: it answers Forbidden") {
			t.Errorf("it says %s", told)
		}
	}
}

func TestAKindThatIsNotServedIsNotTakenForDeleted(t *testing.T) {
	s := newScene(t)
	s.corefile = "---\n{apiVersion: acme.test/v1, kind: Widget, metadata: {name: first}}"
	s.elect()
	must(t, s.pass(Tick))
	if warning := s.pass(lookInterval); !strings.Contains(fmt.Sprint(warning), "does not serve its kind") || len(s.o.Drift) > 0 {
		t.Errorf("it warns %v, and has found %v", warning, s.o.Drift)
	}
}

func configMaps(prefix string, count int) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-%d}}", prefix, i))
	}
	return joined(all...)
}

func TestAnObjectBeyondTheListIsNotTakenForDeleted(t *testing.T) {
	s := newScene(t, configMaps("ours", 8))
	s.create("kubectl", configMaps("others", 100))
	s.remove("configmaps/ours-3")
	s.wantDrift("ours-3")
}

// The bubble keeps a slow machine from running into the timeout of the first look.
func TestAnIdleLeaderAsksLittleOfManyObjects(t *testing.T) { synctest.Test(t, idleLeaderAsksLittle) }

func idleLeaderAsksLittle(t *testing.T) {
	s := newScene(t, configMaps("many", 300))
	s.requests = nil
	must(t, s.pass(4*time.Minute))
	// CoreDNS's one object is read at each look, and the others are listed once a minute.
	if len(s.requests) > 20 {
		t.Errorf("in four minutes it made %d requests: %q", len(s.requests), s.requests)
	}
}

func TestApplyMendsANodeWithoutAutoRepair(t *testing.T) {
	s := newScene(t)
	h := plan.Host{ID: "w1", NodeName: "w1", Role: plan.Worker, Labels: map[string]string{"disk": "ssd"}}
	s.state.Spec.Hosts, s.state.Spec.ReportOnly = []plan.Host{h}, true
	must(t, s.Commit(fsm.SetLabels{HostID: "w1", LabelsAndTaints: plan.LabelsAndTaints{Labels: h.Labels}}))
	s.create("kubelet", "{apiVersion: v1, kind: Node, metadata: {name: w1, labels: {disk: hdd, theirs: kept}}}")
	s.answer(s.wantDrift("the Node w1 differs in the label disk")...)
	s.wantField("nodes/w1", "metadata.labels", "map[disk:ssd theirs:kept]")
}

func TestWhatIsStillToBeAppliedIsNotPassedOverInSilence(t *testing.T) {
	s := newScene(t, settings)
	if pending := fmt.Sprint(s.answer().Pending); strings.Contains(pending, inline) {
		t.Errorf("at rest, it says %s", pending)
	}
	s.state.Spec.Manifests[0].Text += "\n"
	if pending := fmt.Sprint(s.answer().Pending); !strings.Contains(pending, inline) {
		t.Errorf("with a new manifest, it says %s", pending)
	}
	s.state.APIOpen = false
	if len(s.answer().Pending) == 0 {
		t.Error("during a restore, it says nothing")
	}
}
