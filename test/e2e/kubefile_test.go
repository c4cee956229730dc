//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

const awkwardText = `a "b" $(touch /var/tmp/injected) ;c`

const (
	storeObjects = `apiVersion: v1
kind: ConfigMap
metadata: {name: store}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: store}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: store}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: store}
`
	storeNames = "kubectl get configmap/store clusterrole/store pvc/store namespace/store --ignore-not-found -o name | xargs"
	storeIDs   = "kubectl get configmap/store clusterrole/store pvc/store namespace/store -o 'jsonpath={.items[*].metadata.uid}'"
)

func productClusterfile(s *site, greeting string) string {
	text := fmt.Sprintf(`kind: Config
spec: {path: application/apps/shop/values.yaml, strategy: merge, data: "greeting: {{ .Greeting }}"}
---
apiVersion: sealer.io/v2
kind: Cluster
metadata: {name: product}
spec:
  image: product:1
  env: [Greeting=%s, 'Text=%s']
  ssh: {user: %s, passwd: {fromEnv: LAB_PASSWORD}}
  hosts:
  - {ips: [%s], roles: [master, node], env: [Where=first]}
  - {ips: [%s], roles: [node], env: [Where=later]}
---
kind: ClusterConfiguration
apiVersion: kubeadm.k8s.io/v1beta2
apiServer: {extraArgs: {event-ttl: 3h}}
etcd: {local: {serverCertSANs: [etcd.site.test]}}
---
kind: KubeletConfiguration
maxPods: "77"
systemReserved: {cpu: 0}
---
kind: KubeProxyConfiguration
iptables: {syncPeriod: 41s}
---
kind: Plugin
spec: {type: CLUSTERCHECK}
---
kind: Plugin
spec: {type: ETCD, action: PostInstall, on: first.backup}
`, greeting, awkwardText, lab.User, addresses(s.masters), addresses(s.workers))
	for _, action := range plan.Actions() {
		text += fmt.Sprintf(
			"---\nkind: Plugin\nspec:\n  type: SHELL\n  action: %s\n  scope: master|node\n  data: echo %[1]s >>/var/tmp/ran; echo \"$Where $Text\" >/var/tmp/text; test -f manifests/imageList\n",
			action,
		)
	}
	return text
}

func TestKubefile(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "product", 1, 1)
	master, worker := s.masters[0], s.workers[0]
	set := gather(t, kubernetes)
	set.Alias("pause", "pause:listed")
	set.Alias("pause", "pause:charted")
	s.useMirror(t, set)
	for name, text := range map[string]string{
		"Kubefile": "FROM kubernetes:" + kubernetes + `
ARG Edition=free
COPY imageList manifests
COPY edition.yaml.tmpl manifests
CMD kubectl apply -f manifests/edition.yaml,echo once >>/var/tmp/commands
COPY store charts/store
APP shop local://shop
LAUNCH ["shop"]
`,
		"imageList":                "registry.k8s.io/pause:listed\n",
		"edition.yaml.tmpl":        "{apiVersion: v1, kind: ConfigMap, metadata: {name: edition}, data: {name: {{ .Edition }}, text: {{ quote .Text }}}}",
		"store/Chart.yaml":         "{apiVersion: v2, name: store, version: 1.0.0}",
		"store/templates/all.yaml": storeObjects,
		"shop/Chart.yaml":          "{apiVersion: v2, name: shop, version: 1.0.0}",
		"shop/values.yaml":         "{greeting: default, hub: 'sea.hub:5000', sidecar: charted}",
		"shop/templates/web.yaml":  webAppOf("shop", "{{ .Values.hub }}/library/busybox:lab", "{{ .Values.greeting }}"),
		"shop/templates/job.yaml":  "{apiVersion: v1, kind: Pod, metadata: {name: side}, spec: {containers: [{name: c, image: 'registry.k8s.io/pause:{{ .Values.sidecar }}'}]}}",
	} {
		s.write(t, name, text)
	}
	ran := func(t *testing.T, h *lab.Host, want string) {
		t.Helper()
		wantOutput(t, h, "xargs </var/tmp/ran; test ! -e /var/tmp/injected", want)
	}
	const founded = "Originally pre-install pre-init-host PreInit PreGuest post-init-host PostInstall post-install"

	stage(t, "the same input gives the same image", func(t *testing.T) {
		first := s.seed(t, "build", "-t", "product:1", "--build-arg", "Edition=paid").stdout
		local(t, "touch", "-d", "2001-01-01", filepath.Join(s.dir, "shop/values.yaml"))
		s.expect(t, 0, []string{"build", "-f", "Kubefile", "-t", "product:1", "--build-arg", "Edition=paid", "."}, first)
		s.expect(
			t,
			0,
			[]string{"inspect", "product:1"},
			"pause:listed",
			"pause:charted",
			"shop.tgz",
			"helm upgrade --install shop application/apps/shop",
		)
		s.expect(t, 1, []string{"build", "-t", "product:2", "--platform", "linux/arm64"}, "nothing for arm64")
	})
	t.Cleanup(func() { check(t, labStore.Untag("product:1")) })
	stage(t, "every document takes effect", func(t *testing.T) {
		s.workers = nil
		s.write(t, "Clusterfile", productClusterfile(s, "hello"))
		s.seed(t, apply...)
		ran(t, master, founded)
		wantOutput(t, master, "cat /var/tmp/text", "first "+awkwardText)
		wantOutput(t, master, "kubectl get configmap edition -o 'jsonpath={.data.name} {.data.text}'", "paid "+awkwardText)
		wantAnswer(t, master, "shop", "hello")
		wantOutput(t, master, "kubectl get nodes -o 'jsonpath={.items[0].status.capacity.pods}'", "77")
		sh(t, master, `kubectl wait --for condition=Ready pod/side
			grep -q event-ttl=3h /etc/kubernetes/manifests/kube-apiserver.yaml
			kubectl -n kube-system get configmap kube-proxy -o yaml | grep -q 'syncPeriod: 41s'
			sed /^-/d /etc/kubernetes/pki/etcd/server.crt | base64 -d | grep -q etcd.site.test`)
		local(t, "test", "-s", filepath.Join(s.dir, "first.backup"))
	})
	stage(t, "a repair and an unchanged apply run nothing again", func(t *testing.T) {
		sh(t, master, "rm -r /usr/local/bin/kubectl /var/lib/sealer/data; systemctl restart sealer-agent")
		eventually(t, "the host is mended", func() error {
			_, err := on(t, master, "test -e /usr/local/bin/kubectl -a -e /var/lib/sealer/data/product/rootfs/manifests/edition.yaml")
			return err
		})
		s.expect(t, 0, apply, "unchanged")
		ran(t, master, founded)
		s.wantGetToChangeNothing(t)
	})
	stage(t, "a host joins, and a variable changes", func(t *testing.T) {
		s.workers = []*lab.Host{worker}
		s.write(t, "Clusterfile", productClusterfile(s, "again"))
		s.expect(t, 0, apply, "run the app shop")
		ran(t, worker, "Originally pre-init-host PreJoin PreGuest post-init-host PostJoin")
		sh(t, worker, "kubectl version --client")
		ran(t, master, founded+" pre-scaleup post-scaleup")
		wantAnswer(t, master, "shop", "again")
		wantOutput(t, master, "cat /var/tmp/commands", "once")
	})
	stage(t, "a manifest moves into a chart, and only --prune removes that", func(t *testing.T) {
		declare := func(field string) {
			s.write(
				t,
				"Clusterfile",
				strings.Replace(productClusterfile(s, "again"), "  image: product:1\n", "  image: product:1\n  "+field+"\n", 1),
			)
		}
		s.write(t, "store.yaml", storeObjects)
		declare("manifests: [store.yaml]")
		s.seed(t, apply...)
		made := sh(t, master, storeIDs)
		declare("charts: [{name: store}]")
		s.seed(t, prune...)
		wantOutput(t, master, storeIDs, made)
		declare("")
		s.expect(t, 2, apply, "uninstall chart default/store", "add --prune")
		s.seed(t, prune...)
		wantOutput(t, master, storeNames, "persistentvolumeclaim/store namespace/store")
	})
	stage(t, "delete runs the last scripts", func(t *testing.T) {
		sh(t, master, "rm /var/tmp/ran")
		s.seed(t, "delete", "--yes")
		ran(t, master, "pre-uninstall PreClean pre-clean-host PostClean post-clean-host post-uninstall")
	})
}
