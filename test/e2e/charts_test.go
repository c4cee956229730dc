//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The chart issuer has the shape of cert-manager's: CRDs, a webhook for them, and a check after the install.
const (
	issuerChart = "{name: issuer, namespace: issuer}"
	// siteObjects has what needs the chart, and after that what the chart needs.
	siteObjects = `
{apiVersion: issuer.test/v1, kind: ClusterIssuer, metadata: {name: site}, spec: SPEC}
---
{apiVersion: issuer.test/v1, kind: Certificate, metadata: {name: site}, spec: SPEC}
---
{apiVersion: v1, kind: Secret, metadata: {name: site, namespace: issuer}, stringData: {SIGNATURE: the-pod}}
`
	rotations = "kubectl get clusterissuers,certificates -o 'jsonpath={.items[*].spec.rotation}'"
	// markupBytes is under the limit of manifests, and over the API's limit of a request if each < takes six bytes.
	markupBytes = 900_000
)

func (e editor) writeSiteObjects(t *testing.T, spec string) {
	e.write(t, "site.yaml", "---"+strings.ReplaceAll(siteObjects, "SPEC", spec))
}

// declareIssuer builds the images issuer:1 and issuer:2, and declares the first with its chart and the manifests.
func (e editor) declareIssuer(t *testing.T) {
	check(t, os.CopyFS(e.dir, os.DirFS("testdata/charts")))
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(e.dir, name))
		check(t, err)
		return string(text)
	}
	set := gather(t, kubernetes)
	check(t, set.AddProgram(t.Context(), "webhook:lab", read("webhook/main.go")))
	e.useMirror(t, set)
	e.write(t, "imageList", "registry.k8s.io/webhook:lab\n")
	e.write(t, "Kubefile", "FROM kubernetes:"+kubernetes+"\nCOPY imageList manifests\nCOPY issuer charts\nCOPY hooked charts\n")
	e.seed(t, "build", "-t", "issuer:1")
	t.Cleanup(func() { check(t, labStore.Untag("issuer:1")) })
	second := strings.NewReplacer("\nversion: 1.0.0", "\nversion: 2.0.0", "# Version 2 adds: ", "")
	for _, name := range []string{"issuer/Chart.yaml", "issuer/crds/clusterissuers.yaml", "issuer/templates/certificates.yaml"} {
		e.write(t, name, second.Replace(read(name)))
	}
	e.seed(t, "build", "-t", "issuer:2")
	t.Cleanup(func() { check(t, labStore.Untag("issuer:2")) })

	e.writeSiteObjects(t, "{subject: site}")
	e.write(t, "markup.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: markup}\ndata:\n  odd: \"\\x7f\\x85\"\n  xml: "+
		strings.Repeat("<&>", markupBytes/3)+"\n")
	e.edit(t, "image: issuer:1", "manifests: [site.yaml, markup.yaml]", "charts: ["+issuerChart+"]")
}

// awaitFailure waits until the leader has failed so many times in this way.
func (s *site) awaitFailure(t *testing.T, attempts int, words string) {
	t.Helper()
	eventually(t, "the leader fails with "+words, func() error {
		status := s.status(t)
		if status.Ready {
			t.Fatalf("the cluster is ready, and was to fail with %s", words)
		}
		if f := status.Failure; f == nil || f.Attempts < attempts || !strings.Contains(f.Message+f.Output, words) {
			return fmt.Errorf("its failure is %+v", f)
		}
		return nil
	})
}

// followIssuer goes on from the first apply of what declareIssuer has declared.
func (e editor) followIssuer(t *testing.T) {
	master, detach := e.masters[0], []string{"apply", "--prune", "--yes", "--detach"}
	stage(t, "the first apply has made a chart and its custom resources", func(t *testing.T) {
		wantOutput(t, master, "kubectl get clusterissuer/site certificate/site -o 'jsonpath={..admitted-by}'", "the-pod the-pod")
		wantOutput(t, master, "kubectl get job startup-check -n issuer -o 'jsonpath={.status.succeeded}'", "1")
		wantOutput(t, master, "kubectl get crd extras.issuer.test --ignore-not-found", "")
		wantOutput(t, master, "kubectl get configmap markup -o 'go-template={{len .data.xml}} {{printf \"%x\" .data.odd}}'",
			fmt.Sprint(markupBytes, " 7fc285"))
	})
	stage(t, "an upgrade gives the CRDs a field, which the same apply uses", func(t *testing.T) {
		e.writeSiteObjects(t, "{subject: site, rotation: daily}")
		e.change(t, "image: issuer:2")
		wantOutput(t, master, rotations, "daily daily")
		sh(t, master, "kubectl get configmap ran-pre-upgrade -n issuer")
	})
	stage(t, "a rollback costs no stored object a field", func(t *testing.T) {
		for _, kind := range []string{"ClusterIssuer", "Certificate"} {
			holds(t, master, `echo "$1" | kubectl apply -f -`,
				`{"apiVersion": "issuer.test/v1", "kind": "`+kind+`", "metadata": {"name": "theirs"}, "spec": {"rotation": "weekly"}}`)
		}
		e.writeSiteObjects(t, "{subject: site}")
		e.edit(t, "image: issuer:1")
		e.seed(t, detach...)
		e.awaitFailure(t, 1, "the Certificate default/theirs would lose its spec.rotation")
		wantOutput(t, master, rotations, "weekly weekly")
		sh(t, master, "kubectl delete certificate theirs")
		e.awaitReady(t)
		wantOutput(t, master, rotations, "weekly")
		wantOutput(t, master, "kubectl get deployment webhook -n issuer -o 'jsonpath={.spec.template.metadata.labels.chart}'", "1.0.0")
		e.expect(t, 0, []string{"events"}, "clusterissuers.issuer.test (it is from the newer chart 2.0.0)")
	})
	const (
		both      = "charts: [" + issuerChart + ", {name: hooked, valuesFiles: [hooked.yaml]}]"
		revisions = "kubectl get secrets -l owner=helm,name=hooked -o 'jsonpath={.items[*].metadata.labels.status}'"
		identity  = "kubectl get configmap hooked -o 'jsonpath={.metadata.uid}'"
	)
	stage(t, "a failed install is repeated, with its hooks, and keeps its objects", func(t *testing.T) {
		e.write(t, "hooked.yaml", "{data: {mistake: made}, exit: {post-install: 1}}")
		e.edit(t, both)
		e.seed(t, detach...)
		e.awaitFailure(t, 2, "pod post-install failed")
		made := sh(t, master, identity)
		e.write(t, "hooked.yaml", "{data: {mended: now}, exit: {pre-delete: 1}}")
		e.seed(t, apply...)
		wantOutput(t, master, identity, made)
		wantOutput(t, master, "kubectl get configmap hooked -o 'jsonpath={.data}'", `{"mended":"now"}`)
		wantOutput(t, master, revisions, "deployed")
	})
	stage(t, "a refused uninstall holds up no other, and its chart can come back", func(t *testing.T) {
		e.edit(t, "charts: []", "manifests: []")
		e.seed(t, detach...)
		e.awaitFailure(t, 2, "pod pre-delete failed")
		e.write(t, "hooked.yaml", "{}")
		e.change(t, "charts: [{name: hooked, valuesFiles: [hooked.yaml]}]")
		wantOutput(t, master, revisions, "superseded deployed")
	})
	stage(t, "removal leaves the CRDs, and what others have made", func(t *testing.T) {
		e.edit(t, "charts: []")
		e.seed(t, prune...)
		wantOutput(
			t,
			master,
			"kubectl get mutatingwebhookconfigurations,clusterissuers,certificates -A -o name",
			"clusterissuer.issuer.test/theirs",
		)
		wantOutput(t, master, "kubectl get deployments,secrets -n issuer -o name; "+revisions, "")
		sh(t, master, "kubectl get configmap ran-pre-delete -n issuer")
	})
}
