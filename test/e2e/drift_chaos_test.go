//go:build e2e && chaos

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	// driftObjects are written as people write them, and not as the API stores them.
	driftObjects = `
{apiVersion: v1, kind: Namespace, metadata: {name: acme}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: acme, creationTimestamp: null},
  stringData: {password: first-of-the-passwords}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: acme},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 0.5Gi}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {}}, data: {a: "1", b: "2"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: contested}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: aggregated}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: injected},
  webhooks: [{name: a.acme.test, admissionReviewVersions: [v1], sideEffects: None,
  clientConfig: {caBundle: Cg==, service: {name: none, namespace: default}}}]}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.acme.test},
  spec: {group: acme.test, scope: Cluster, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}, status: {storedVersions: []}}
---
{apiVersion: acme.test/v1, kind: Gadget, metadata: {name: first}, spec: {colour: red, size: 1}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: job, image: "busybox:lab", command: [sh, -c, exit]}]}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaled},
  spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: scaled}, spec: {replicas: 1, strategy: {}, selector: {matchLabels: {app: scaled}},
  template: {metadata: {labels: {app: scaled}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: "busybox:lab",
  command: [sleep, 1d], env: [{name: MODE, value: calm}], ports: [{containerPort: 80}], resources: {requests: {cpu: 0.001}}}]}}}}
`
	startupTaint = "node.cilium.io/agent-not-ready"
)

// TestDrift deletes and edits what a Clusterfile declares, in ways that are to be undone and in ways that are not.
func TestDrift(t *testing.T) {
	s := editor{newSite(t, "drift", 1, 0), map[string]string{}}
	master := s.masters[0]
	s.useMirror(t, gather(t, kubernetes))
	s.write(t, "Kubefile", "FROM kubernetes:"+kubernetes+"\nCOPY shop charts/shop\n")
	s.write(t, "shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	s.write(t, "shop/templates/all.yaml", webAppOf("shop", "busybox:lab", "{{ .Values.greeting }}"))
	s.seed(t, "build", "-t", "drift:1")
	t.Cleanup(func() { check(t, labStore.Untag("drift:1")) })
	s.write(t, "objects.yaml", "---"+driftObjects)
	s.write(t, "shop.yaml", "greeting: hello")
	s.change(t, "image: drift:1", localVolumes, "manifests: [objects.yaml]", "charts: [{name: shop, valuesFiles: [shop.yaml]}]",
		"dns: {nodeLocal: {ipAddress: 169.254.20.10}}", "management: {autoRepair: false}",
		fmt.Sprintf(`hostOverrides: [{address: %s, labels: {disk: ssd}, taints: ["db:PreferNoSchedule", "%s:PreferNoSchedule"]}]`,
			master.IP, startupTaint))
	agree := append(slices.Clone(apply), "--yes")
	awaitWarning := func(t *testing.T, words ...string) {
		t.Helper()
		eventually(t, "the status warns", func() error { return lacking(strings.Join(s.status(t).Warnings, "\n"), words) })
	}
	const scaled = "kubectl get deployment scaled -o 'jsonpath={.spec.replicas} {..env[0].value}'"

	t.Run("what controllers, defaults and a TTL have done is no drift", func(t *testing.T) {
		holds(t, master, `test "$(`+scaled+`) $(kubectl get jobs -o name)" = "2 calm "`)
		sh(t, master, `kubectl taint node "$1" "$2-"; kubectl patch validatingwebhookconfiguration injected --type json \
-p '[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "Q0EK"}]'`, master.Name, startupTaint)
		r := s.expect(
			t,
			0,
			[]string{"plan"},
			"No changes.",
			`.spec.replicas, which is left to "kube-controller-manager"`,
			".caBundle, which is left",
		)
		t.Log(r.stderr)
		if warnings := s.status(t).Warnings; len(warnings) > 0 || strings.Contains(r.stderr, "warning") {
			t.Errorf("the warnings are %q", warnings)
		}
	})
	t.Run("without autoRepair plan shows drift, and apply mends it", func(t *testing.T) {
		sh(t, master, `kubectl delete storageclass/sealer-local deployment/shop service/shop
kubectl -n kube-system delete deployment/coredns service/kube-dns daemonset/kube-proxy
kubectl patch configmap settings -p '{"data": {"a": "edited", "b": null, "theirs": "3"}}'
kubectl patch gadget first --type merge -p '{"spec": {"colour": null}}'
kubectl -n acme patch secret login -p '{"stringData": {"password": "second-of-the-passwords"}}'
kubectl set env deployment/scaled MODE=wild; kubectl scale deployment/scaled --replicas 3
kubectl label --overwrite node "$1" disk=hdd; kubectl taint node "$1" db-`, master.Name)
		s.awaitPlan(t, "StorageClass sealer-local (storage.local) was deleted", "Deployment default/shop (chart default/shop) was deleted",
			"Service kube-system/kube-dns", "DaemonSet kube-system/kube-proxy", "differs in .data.a, .data.b\n", "differs in .spec.colour\n",
			"differs in .data.password\n", `differs in .spec.template.spec.containers[name="main"].env[name="MODE"].value`+"\n",
			"differs in the label disk, the taint db:PreferNoSchedule\n")
		t.Log(s.seed(t, "plan"))
		awaitWarning(t, "was deleted, and is not mended: management.autoRepair is false")
		t.Log(s.expect(t, 0, apply, "is ready"))
		wantAnswer(t, master, "shop", "hello")
		wantOutput(t, master, "kubectl get configmap/settings -o 'jsonpath={.data}'", `{"a":"1","b":"2","theirs":"3"}`)
		wantOutput(t, master, "kubectl -n acme get secret login -o 'jsonpath={.data.password}' | base64 -d", "first-of-the-passwords")
		wantOutput(t, master, scaled, "3 calm")
		wantOutput(t, master, "kubectl get nodes -o 'jsonpath={..labels.disk} {.items[0]"+taints+".key}'; kubectl get jobs -o name", "ssd db")
		holds(t, master, "kubectl describe storageclass sealer-local | grep 'IsDefaultClass: *Yes'")
		s.expect(t, 0, []string{"plan"}, "No changes.")
	})
	t.Run("Helm goes on changing what was put back", func(t *testing.T) {
		s.write(t, "shop.yaml", "greeting: again")
		s.change(t, "management: {autoRepair: true}")
		wantAnswer(t, master, "shop", "again")
	})
	t.Run("the cluster's own objects and labels come back", s.mendsOwnDrift)
	t.Run("the leader mends the rest, but no data and no Corefile", func(t *testing.T) {
		sh(t, master, `kubectl delete namespace/acme crd/gadgets.acme.test; kubectl delete secrets -l owner=helm
kubectl -n kube-system get configmap coredns -o yaml | sed 's/ errors$/ errors # theirs/' | kubectl replace -f -
kubectl delete configmap settings`)
		holds(t, master, "kubectl get configmap settings")
		awaitWarning(t, "Namespace acme (manifest objects.yaml) was deleted, and is not mended", "Helm release default/shop", "Corefile")
		if s.status(t).Ready {
			t.Error("the cluster is called ready")
		}
		t.Log(s.expect(t, 2, apply, "PersistentVolumeClaim acme/data", "without the data that it had", "needs --yes"))
		wantOutput(t, master, "kubectl get namespace acme --ignore-not-found", "")
		t.Log(s.expect(t, 0, agree, "is ready"))
		sh(t, master, `kubectl -n acme get pvc/data secret/login gadget/first; kubectl get secrets -l owner=helm | grep shop
kubectl -n kube-system get configmap coredns -o yaml | grep '# theirs'`)
		s.awaitEvents(t, "the operator agreed, though it would come back without the data")
		s.expect(t, 0, []string{"plan"}, "No changes.", "an edit of the Corefile lasts")
	})
	t.Run("the leader gives up on what keeps changing back", func(t *testing.T) {
		eventually(t, "it gives up", func() error {
			sh(t, master, `kubectl delete configmap contested --ignore-not-found; kubectl label --overwrite node "$1" disk=hdd`, master.Name)
			const gaveUp = ", and is not mended: it keeps changing back"
			return lacking(strings.Join(s.status(t).Warnings, "\n"), []string{"was deleted" + gaveUp, "the label disk" + gaveUp})
		})
		s.seed(t, "resume")
		holds(t, master, "kubectl get configmap contested; kubectl get nodes -l disk=ssd | grep Ready")
	})
	t.Log(s.seed(t, "events").stdout)
	for _, secret := range []string{"of-the-passwords", "b2YtdGhlLXBhc3N3b3Jk", "LW9mLXRoZS1wYXNzd29y"} {
		if strings.Contains(s.printed.String()+sh(t, master, "journalctl -u sealer-agent --no-pager"), secret) {
			t.Errorf("%s was printed or logged", secret)
		}
	}
	wantOutput(t, master, "kubectl get events --field-selector involvedObject.name=once,reason=SuccessfulCreate -o name | wc -l", "1")
}
