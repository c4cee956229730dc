//go:build e2e && chaos

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func configMap(name string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

// buildShop builds shop:VERSION. Its two apps and its chart each have an object that no other version has.
func (s *site) buildShop(t *testing.T, version, container string) {
	check(t, os.RemoveAll(filepath.Join(s.dir, "base")))
	for name, text := range map[string]string{
		"Kubefile":                   "FROM kubernetes:" + kubernetes + "\nCOPY store charts/store\nAPP base local://base\nAPP shop local://shop\nLAUNCH [\"base\", \"shop\"]\n",
		"base/v" + version + ".yaml": configMap("only-base-" + version),
		"shop/Chart.yaml":            "{apiVersion: v2, name: shop, version: 1.0.0}",
		"shop/templates/all.yaml":    strings.Replace(webAppOf("shop", "busybox:lab", version), "exec httpd", container, 1) + configMap("only-shop-"+version),
		"store/Chart.yaml":           "{apiVersion: v2, name: store, version: 1.0.0}",
		"store/templates/all.yaml":   storeObjects + configMap("only-store-"+version),
	} {
		s.write(t, name, text)
	}
	s.seed(t, "build", "-t", "shop:"+version)
	t.Cleanup(func() { check(t, labStore.Untag("shop:"+version)) })
}

// TestRemovingAddons takes objects out of manifests, charts and apps in every way, and moves them between those.
func TestRemovingAddons(t *testing.T) {
	s := editor{newSite(t, "shop", 1, 0), map[string]string{}}
	master := s.masters[0]
	s.useMirror(t, gather(t, kubernetes))
	s.buildShop(t, "1", "exec httpd")
	s.buildShop(t, "2", "exec httpd")
	s.buildShop(t, "3", "exit 3; httpd")
	s.change(t, "image: shop:1", "charts: [{name: store}]")
	const versioned = "kubectl get configmaps -o name | grep -o 'only-.*' | xargs"

	stage(t, "what a new image lacks stays until it is pruned", func(t *testing.T) {
		s.edit(t, "image: shop:2")
		s.expect(t, 0, apply, "stay until `sealer-seed apply --prune`")
		wantOutput(t, master, versioned, "only-base-1 only-base-2 only-shop-1 only-shop-2 only-store-1 only-store-2")
		s.expect(t, 0, []string{"plan"}, "only-base-1", "only-shop-1", "only-store-1")
		s.expect(t, 2, []string{"apply", "--prune"}, "only-base-1", "needs --yes")
		s.edit(t, "image: shop:1")
		s.seed(t, prune...)
		wantOutput(t, master, versioned, "only-base-1 only-shop-1 only-store-1")
		s.expect(t, 0, []string{"plan"}, "No changes.")
	})
	stage(t, "a chart moves to another namespace, and then into a manifest", func(t *testing.T) {
		const shared = "kubectl get clusterrole/store namespace/store pvc/store -o 'jsonpath={.items[*].metadata.uid}'"
		made := sh(t, master, shared)
		s.edit(t, "charts: [{name: store, namespace: acme}]")
		s.expect(t, 2, apply, "uninstall chart default/store")
		s.seed(t, prune...)
		wantOutput(t, master, storeNames, "clusterrole.rbac.authorization.k8s.io/store persistentvolumeclaim/store namespace/store")
		s.write(t, "store.yaml", storeObjects)
		s.edit(t, "charts: []", "manifests: [store.yaml]")
		s.seed(t, prune...)
		wantOutput(t, master, shared, made)
		wantOutput(t, master, "kubectl get pvc,secrets -n acme -o name", "persistentvolumeclaim/store")
	})
	stage(t, "a manifest that is put straight back loses nothing, and what it only patched stays", func(t *testing.T) {
		sh(t, master, "kubectl create configmap many-0")
		var many strings.Builder
		for i := range 300 {
			many.WriteString(configMap(fmt.Sprint("many-", i)))
		}
		s.write(t, "many.yaml", many.String())
		const count, with, without = "kubectl get configmaps -o name | grep -c many-", "manifests: [store.yaml, many.yaml]", "manifests: [store.yaml]"
		s.change(t, with)
		s.edit(t, without)
		s.seed(t, "apply", "--prune", "--yes", "--detach")
		s.change(t, with)
		wantOutput(t, master, count, "300")
		s.edit(t, without)
		s.seed(t, prune...)
		wantOutput(t, master, count, "1")
	})
	stage(t, "a wait names its cause", func(t *testing.T) {
		impatient := []string{"apply", "--timeout", "20s"}
		s.write(t, "bad.yaml", webAppOf("bad", "127.0.0.1:1/forgotten:1", "bad"))
		s.edit(t, "manifests: [store.yaml, bad.yaml]")
		s.expect(t, 1, impatient, "cannot pull the image 127.0.0.1:1/forgotten:1")
		s.edit(t, "manifests: [store.yaml]", "image: shop:3")
		s.expect(t, 1, append(impatient, "--prune", "--yes"), "Deployment default/shop", "last exited with code 3")
		s.edit(t, "image: shop:1")
		s.seed(t, prune...)
	})
	stage(t, "a restore with a file that lacks a manifest keeps its objects", func(t *testing.T) {
		made := sh(t, master, storeIDs)
		s.seed(t, "backup", "-o", "taken.backup")
		s.edit(t, "manifests: []")
		s.expect(t, 0, []string{"restore", "--timeout", "10m", "--yes", "-i", "taken.backup"}, "ClusterRole store", "stay until")
		wantOutput(t, master, storeIDs, made)
	})
}
