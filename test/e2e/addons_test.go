//go:build e2e && chaos

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

const (
	otherEtcd  = "registry.k8s.io/etcd:other"
	otherDNS   = "registry.k8s.io/coredns/coredns:other"
	otherPause = "registry.k8s.io/pause:other"

	definitionManifest = `
apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.acme.test}
spec:
  group: acme.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: acme.test/v1
kind: Widget
metadata: {name: first, namespace: acme}
`
	ingressManifest = `
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: product}
spec:
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: product, port: {number: 80}}}}]}}]
`
)

// TestAddons has a cluster follow a newer release by itself, and then take addons and drop them.
func TestAddons(t *testing.T) {
	s := editor{newSite(t, "extras", 1, 1), map[string]string{}}
	s.ownStore(t)
	set := gather(t, kubernetes)
	check(t, set.GatherAddons(t.Context()))
	for _, repository := range []string{"etcd", "coredns/coredns", "pause"} {
		set.Alias(repository, repository+":other")
	}
	master, upstream := s.masters[0], s.useMirror(t, set)
	s.seed(t, append([]string{"build"}, upstream.BuildArgs()...)...)
	s.change(t)

	s.edit(
		t,
		"addons: {metricsServer: {enabled: true}, ingress: {enabled: true}, logging: {enabled: true, nodeSelector: {kubernetes.io/hostname: "+s.workers[0].Name+"}}}",
		"charts: [{name: product, namespace: acme, valuesFiles: [site.yaml]}]",
	)
	s.write(t, "site.yaml", "greeting: hello\n")
	stage(t, "what the image lacks is refused", func(t *testing.T) {
		s.expect(t, 2, apply, "--addon metricsServer", "--chart product-VERSION.tgz")
	})
	stage(t, "addons come up, and drain nothing", func(t *testing.T) {
		s.write(t, "product/Chart.yaml", "apiVersion: v2\nname: product\nversion: 1.0.0\n")
		s.write(t, "product/templates/all.yaml", webAppOf("product", "busybox:lab", "{{ .Values.greeting }}")+ingressManifest)
		local(t, "tar", "-czf", s.dir+"/product.tgz", "-C", s.dir, "product")
		s.seed(t, slices.Concat([]string{"build", "-t", "rich:1", "--chart", "product.tgz", "--addon", "metricsServer,ingress,logging",
			"--extra-image", otherEtcd, "--extra-image", otherDNS, "--extra-image", otherPause}, upstream.BuildArgs())...)

		s.edit(t, "image: rich:1")
		sh(t, s.workers[0], "systemd-run --quiet --unit site --socket-property ListenStream=0.0.0.0:80 true")
		s.expect(t, 1, []string{"check"}, s.workers[0].IP.String()+": TCP port 80 is in use, and the ingress would take it")
		sh(t, s.workers[0], "systemctl stop site.socket")

		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "{apiVersion: acme.test/v1, kind: Widget, metadata: {name: second, namespace: acme}}")
		}))
		defer web.Close()
		s.write(t, "definition.yaml", definitionManifest)
		s.wantRestarts(t, nil, func() {
			s.change(t, "image: rich:1", "manifests: [definition.yaml, '"+web.URL+"', {apiVersion: v1, kind: ConfigMap, metadata: {name: inline}}]")
		})
		wantOutput(
			t,
			master,
			"kubectl get widgets -n acme -o name | xargs; kubectl get configmap inline -o name",
			"widget.acme.test/first widget.acme.test/second\nconfigmap/inline",
		)
		wantOutput(t, master, "kubectl get daemonset logging -n kube-system -o jsonpath='{.status.numberReady}'", "1")
		holds(t, master, `test "$(kubectl top nodes --no-headers | grep -vc unknown)" = 2`)
		s.wantIngressAnswers(t, "hello")
	})
	stage(t, "new values upgrade a chart, and what leaves the file is deleted", func(t *testing.T) {
		s.write(t, "site.yaml", "greeting: again\n")
		s.edit(t, "manifests: [definition.yaml]")
		s.expect(t, 2, apply, "add --prune", "Widget acme/second", "ConfigMap inline")
		s.seed(t, prune...)
		s.wantIngressAnswers(t, "again")
		wantOutput(t, master, "kubectl get widgets -n acme -o name; kubectl get configmap inline --ignore-not-found", "widget.acme.test/first")

		s.edit(t, "manifests: []", "charts: []", "addons: {}")
		s.expect(t, 0, []string{"plan"}, "remove chart acme/product", "remove metricsServer", "apply needs --prune")
		s.seed(t, prune...)
		wantOutput(
			t,
			master,
			"kubectl get deployments,daemonsets,ingresses,widgets -A -o name | xargs",
			"deployment.apps/coredns daemonset.apps/kube-proxy",
		)
		sh(t, master, "kubectl get namespace/acme crd/widgets.acme.test")
	})
	stage(t, "other system images take the place of the cluster image's", func(t *testing.T) {
		s.change(t, fmt.Sprintf("kubernetes: {systemImages: {etcd: '%s', coredns: '%s', pause: '%s'}}", otherEtcd, otherDNS, otherPause))
		holds(
			t,
			master,
			`test "$(kubectl get pods -n kube-system -o jsonpath='{.items[*].spec.containers[*].image}' | xargs -n 1 | grep -v kube- | sort -u | xargs)" = "$1"`,
			otherDNS+" "+otherEtcd,
		)
		startWeb(t, master, "later", s.workers[0].Name)
		// Both names are of one image, so a pod's own record may have either. This asks containerd how it reads the file that it started with.
		wantOutput(t, s.workers[0], `file=/etc/containerd/config.toml
test "$(date +%s -d "$(systemctl show --value -p ExecMainStartTimestamp containerd)")" -ge "$(stat -c %Y $file)"
containerd --config $file config dump | grep -o "sandbox = .*"`, "sandbox = '"+otherPause+"'")
	})
}

func (s *site) wantIngressAnswers(t *testing.T, want string) {
	t.Helper()
	holds(
		t,
		s.masters[0],
		fmt.Sprintf(
			`test "$(timeout 5 bash -c 'exec 3<>/dev/tcp/%s/80; printf "GET / HTTP/1.0\r\nHost: a\r\n\r\n" >&3; tail -n 1 <&3')" = %s`,
			s.workers[0].IP,
			want,
		),
	)
}
