package tasks

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

var fakeKinds = map[string][]metav1.APIResource{
	"v1": {
		{
			Name:       "configmaps",
			Kind:       "ConfigMap",
			Namespaced: true,
		},
		{Name: "secrets", Kind: "Secret", Namespaced: true},
		{Name: "pods", Kind: "Pod", Namespaced: true},
		{Name: "persistentvolumeclaims", Kind: "PersistentVolumeClaim", Namespaced: true},
		{Name: "namespaces", Kind: "Namespace"},
	},
	"apps/v1": {
		{Name: "deployments", Kind: "Deployment", Namespaced: true},
		{Name: "daemonsets", Kind: "DaemonSet", Namespaced: true},
		{Name: "statefulsets", Kind: "StatefulSet", Namespaced: true},
	},
	"batch/v1":                     {{Name: "jobs", Kind: "Job", Namespaced: true}},
	"acme.test/v1":                 {{Name: "widgets", Kind: "Widget"}},
	"apiextensions.k8s.io/v1":      {{Name: "customresourcedefinitions", Kind: plan.CRDKind}},
	"rbac.authorization.k8s.io/v1": {{Name: "clusterroles", Kind: "ClusterRole"}},
}

// fakeAPI stores objects by their paths. It also stands in for Helm, with charts whose values are their manifests.
type fakeAPI struct {
	t       *testing.T
	mu      sync.Mutex
	objects map[string]*manifest.Object
	// onDelete is called after each request to delete.
	onDelete func()
	// crds is what the chart has in crds/, and version its version.
	crds, version string
	// refusing is a release whose pre-delete hook fails.
	refusing string
	// installs counts the times that Helm has found no release.
	installs int
}

func newFakeAPI(t *testing.T) (*fakeAPI, *kube.Client) {
	f := &fakeAPI{t: t, objects: map[string]*manifest.Object{}, onDelete: func() {}, version: "1.0.0"}
	server := httptest.NewServer(f)
	realHelm, realHome := helm, helmHome
	helm, helmHome = f.helm, t.TempDir()
	t.Cleanup(func() {
		server.Close()
		helm, helmHome = realHelm, realHome
	})
	client, err := kube.New(&rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	must(t, err)
	return f, client
}

func rootOf(version string) string {
	if version == "v1" {
		return "/api/v1"
	}
	return "/apis/" + version
}

func pathOf(o *manifest.Object, namespace string) string {
	kinds := fakeKinds[o.GetAPIVersion()]
	kind := kinds[slices.IndexFunc(kinds, func(k metav1.APIResource) bool { return k.Kind == o.GetKind() })]
	if !kind.Namespaced {
		return rootOf(o.GetAPIVersion()) + "/" + kind.Name + "/" + o.GetName()
	}
	if o.GetNamespace() == "" {
		o.SetNamespace(namespace)
	}
	return rootOf(o.GetAPIVersion()) + "/namespaces/" + o.GetNamespace() + "/" + kind.Name + "/" + o.GetName()
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	answer := f.answer(r)
	if answer == nil {
		w.WriteHeader(http.StatusNotFound)
		answer = metav1.Status{Status: metav1.StatusFailure, Reason: metav1.StatusReasonNotFound, Code: http.StatusNotFound}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (f *fakeAPI) answer(r *http.Request) any {
	path, groups := r.URL.Path, metav1.APIGroupList{}
	for version, kinds := range fakeKinds {
		if path == rootOf(version) {
			return metav1.APIResourceList{GroupVersion: version, APIResources: kinds}
		}
		if group, _, named := strings.Cut(version, "/"); named {
			groups.Groups = append(
				groups.Groups,
				metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: version, Version: "v1"}}},
			)
		}
	}
	held := f.objects[path]
	switch {
	case path == "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case path == "/apis":
		return groups
	case r.URL.Query().Has("labelSelector") || strings.HasSuffix(path, "/widgets"):
		return f.list(r)
	case r.Header.Get("Content-Type") == "application/merge-patch+json":
		patch, _ := io.ReadAll(r.Body)
		before, _ := held.MarshalJSON()
		after, err := jsonpatch.MergePatch(before, patch)
		must(f.t, errors.Join(err, held.UnmarshalJSON(after)))
	case r.Method == http.MethodPatch || r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		sent := &manifest.Object{}
		if err := sent.UnmarshalJSON(body); err != nil {
			f.t.Error(err)
		}
		if r.Method == http.MethodPatch {
			sent.SetManagedFields(
				[]metav1.ManagedFieldsEntry{{Manager: r.URL.Query().Get("fieldManager"), Operation: metav1.ManagedFieldsOperationApply}},
			)
		}
		if sent.GetKind() == plan.CRDKind {
			sent.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Established", "status": "True"}}}
		}
		if held != nil {
			sent.SetDeletionTimestamp(held.GetDeletionTimestamp())
		}
		f.objects[path] = sent
		return sent
	case held == nil:
		return nil
	case r.Method == http.MethodDelete && len(held.GetFinalizers()) > 0:
		held.SetDeletionTimestamp(new(metav1.Now()))
	case r.Method == http.MethodDelete:
		delete(f.objects, path)
		f.onDelete()
	}
	return held
}

func (f *fakeAPI) list(r *http.Request) any {
	selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
	items := []any{}
	for _, path := range slices.Sorted(maps.Keys(f.objects)) {
		if strings.HasPrefix(path, r.URL.Path+"/") && selector.Matches(labels.Set(f.objects[path].GetLabels())) {
			items = append(items, f.objects[path])
			if r.Method == http.MethodDelete {
				delete(f.objects, path)
			}
		}
	}
	kind := "SecretList"
	if strings.HasSuffix(r.URL.Path, "/pods") {
		kind = "PodList"
	}
	return map[string]any{"apiVersion": "v1", "kind": kind, "items": items}
}

func parsed(text, namespace string) map[string]*manifest.Object {
	byPath := map[string]*manifest.Object{}
	objects, _ := manifest.Parse(text)
	for _, o := range objects {
		byPath[pathOf(o, namespace)] = o
	}
	return byPath
}

// create makes objects as someone with kubectl would.
func (f *fakeAPI) create(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.Copy(f.objects, parsed(text, "default"))
}

// wantNames compares the names of all objects but Helm's records.
func (f *fakeAPI) wantNames(want string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	var names []string
	for _, o := range f.objects {
		if o.GetLabels()["owner"] != "helm" {
			names = append(names, o.GetName())
		}
	}
	slices.Sort(names)
	if strings.Join(names, " ") != want {
		f.t.Errorf("the cluster has %v, want %s", names, want)
	}
}

type fakeRelease struct {
	Manifest string                       `json:"manifest"`
	Info     map[string]string            `json:"info"`
	Chart    map[string]map[string]string `json:"chart"`
	Hooks    []map[string]any             `json:"hooks"`
}

const installedAt = "2030-01-01T12:00:00Z"

func (f *fakeAPI) revision(text, status string, hooks ...map[string]any) fakeRelease {
	info := map[string]string{"status": status, "first_deployed": installedAt}
	return fakeRelease{text, info, map[string]map[string]string{"metadata": {"version": f.version}}, hooks}
}

func releasePath(namespace, name string) string {
	return "/api/v1/namespaces/" + namespace + "/secrets/sh.helm.release.v1." + name + ".v1"
}

func (f *fakeAPI) release(namespace, name string) (r fakeRelease) {
	secret := f.objects[releasePath(namespace, name)]
	if secret == nil {
		return r
	}
	text := strings.NewReader(secret.Object["data"].(map[string]any)["release"].(string))
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, text)))
	must(f.t, err)
	must(f.t, json.NewDecoder(unzipped).Decode(&r))
	return r
}

func (f *fakeAPI) storeRelease(namespace, name, text, status string, hooks ...map[string]any) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(f.t, json.NewEncoder(w).Encode(f.revision(text, status, hooks...)))
	must(f.t, w.Close())
	encode := base64.StdEncoding.EncodeToString
	maps.Copy(
		f.objects,
		parsed(
			fmt.Sprintf(
				"apiVersion: v1\nkind: Secret\nmetadata: {name: sh.helm.release.v1.%s.v1, labels: {owner: helm, name: %[1]s, status: %s, version: '1'}}\ndata: {release: %s}",
				name,
				status,
				encode([]byte(encode(zipped.Bytes()))),
			),
			namespace,
		),
	)
}

// helm follows upgrade.go, uninstall.go and validate.go of Helm's pkg/action.
func (f *fakeAPI) helm(_ context.Context, namespace string, args ...string) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch args[0] {
	case "show":
		return "version: " + f.version, nil
	case "template":
		dir := filepath.Join(args[slices.Index(args, "--output-dir")+1], "shop/charts/crds/crds")
		return "", errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/all.yaml", []byte(f.crds), 0o600))
	case "uninstall":
		if args[1] == f.refusing {
			return "", errors.New("job failed: BackoffLimitExceeded")
		}
		for path := range parsed(f.release(namespace, args[1]).Manifest, namespace) {
			delete(f.objects, path)
		}
		delete(f.objects, releasePath(namespace, args[1]))
		return "", nil
	}
	values := slices.Index(args, "--values")
	name := args[values-2]
	text, err := os.ReadFile(args[values+1])
	must(f.t, err)
	held := f.release(namespace, name)
	if held.Info["status"] == "uninstalling" {
		return "", fmt.Errorf("%q has no deployed releases", name)
	}
	current, target := parsed(held.Manifest, namespace), parsed(string(text), namespace)
	owner := map[string]string{"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}
	for path := range target {
		if live := f.objects[path]; live != nil && current[path] == nil && !slices.Contains(args, "--take-ownership") &&
			(!maps.Equal(live.GetAnnotations(), owner) || live.GetLabels()["app.kubernetes.io/managed-by"] != "Helm") {
			return "", fmt.Errorf("%s exists and cannot be imported into the current release", path)
		}
	}
	if slices.Contains(args, "--dry-run=server") {
		printed, err := json.Marshal(f.revision(string(text), ""))
		return string(printed), err
	}
	if held.Info == nil {
		f.installs++
	}
	for path := range current {
		delete(f.objects, path)
	}
	for path, o := range target {
		// An install that adopts an object removes none of its fields.
		if live := f.objects[path]; live != nil && held.Info == nil {
			continue
		}
		o.SetAnnotations(owner)
		o.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "Helm"})
		f.objects[path] = o
	}
	f.storeRelease(namespace, name, string(text), "deployed")
	return "", nil
}
