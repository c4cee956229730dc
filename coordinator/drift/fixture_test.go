package drift

import (
	"bytes"
	"cmp"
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
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/coordinator/tasks"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

var servedKinds = map[string][]string{
	"v1":                              {"ConfigMap", "Secret", "Pod", "PersistentVolumeClaim", "Namespace", "Node"},
	"apps/v1":                         {"Deployment", "StatefulSet"},
	"batch/v1":                        {"Job"},
	"autoscaling/v1":                  {"HorizontalPodAutoscaler"},
	"admissionregistration.k8s.io/v1": {"ValidatingWebhookConfiguration"},
}

func namespaced(kind string) bool {
	return !slices.Contains([]string{"Namespace", "Node", "ValidatingWebhookConfiguration"}, kind)
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

var typeConverter = applyconfigurations.NewTypeConverter(scheme.Scheme)

func fieldManagerOf(o *manifest.Object) *managedfields.FieldManager {
	return managedfieldstest.NewFakeFieldManager(typeConverter, o.GroupVersionKind())
}

// scene is a leader and its API, which has the API server's own code for managed fields. Objects are by their resource and name.
type scene struct {
	tasks.Leader
	t       *testing.T
	watcher *Watcher
	client  *kube.Client
	state   fsm.State
	o       planner.Observed
	events  []plan.Event
	// corefile is all that CoreDNS consists of.
	corefile string

	mu      sync.Mutex
	objects map[string]*manifest.Object
	version int
	// admit stands for validation and webhooks. before is nil for a new object.
	admit    func(before, after *manifest.Object) error
	requests []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newScene has applied the manifests, and looked at them once.
func newScene(t *testing.T, manifests ...string) *scene {
	s := &scene{t: t, objects: map[string]*manifest.Object{}, admit: func(_, _ *manifest.Object) error { return nil }}
	s.corefile = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: ours}}"
	var err error
	s.client, err = kube.New(
		&rest.Config{Host: "127.0.0.1:1", Transport: s, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}},
	)
	must(t, err)
	s.o = planner.Observed{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Nodes: map[string]planner.Node{}}
	s.state = fsm.State{Stamp: plan.Stamp{ClusterID: "test", Generation: 1}, APIOpen: true}
	s.elect()
	s.create("kubeadm", "{apiVersion: v1, kind: Namespace, metadata: {name: default}}")
	s.declare(manifests...)
	return s
}

func (s *scene) elect() {
	s.watcher = Local(s)
	s.watcher.connect = func() (*kube.Client, error) { return s.client, nil }
	s.watcher.render = s.render
}

func (s *scene) render(_ context.Context, state fsm.State, addon planner.Addon) ([]*manifest.Object, error) {
	if addon.Kind == planner.CoreDNSAddon {
		return manifest.Parse(s.corefile)
	}
	return manifest.Parse(state.Spec.Manifests[addon.Index].Text)
}

// declare applies CoreDNS and the manifests as the leader's tasks do, and records any chart.
func (s *scene) declare(manifests ...string) {
	s.state.Spec.Manifests = lists.Map(manifests, func(text string) plan.Manifest { return plan.Manifest{Text: "---\n" + text} })
	api, err := s.client.Objects()
	must(s.t, err)
	for _, a := range planner.WatchedAddons(s.state, s.o) {
		record := fsm.AddonRecord{Digest: a.Digest, Ready: true}
		switch a.Kind {
		case planner.KubeProxyAddon:
			continue
		case planner.CoreDNSAddon, planner.ManifestAddon:
			objects, err := s.render(s.t.Context(), s.state, a.Addon)
			must(s.t, err)
			must(s.t, api.Apply(s.t.Context(), objects))
			record.Objects = lists.Map(objects, manifest.Name)
		}
		must(s.t, s.Commit(s.state.RecordAddon(a.Name, record)))
	}
	must(s.t, s.watcher.Reconcile(s.t.Context()))
}

// install makes the release default/shop as Helm does.
func (s *scene) install(text, status string) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(s.t, json.NewEncoder(w).Encode(map[string]string{"manifest": "---\n" + text}))
	must(s.t, w.Close())
	encode := base64.StdEncoding.EncodeToString
	s.create("helm", text)
	s.create("helm", fmt.Sprintf(`{apiVersion: v1, kind: Secret, data: {release: %s},
  metadata: {name: shop.v1, labels: {owner: helm, name: shop, version: "1", status: %s}}}`, encode([]byte(encode(zipped.Bytes()))), status))
	s.state.Spec.Charts = []plan.Chart{{Name: "shop", Namespace: "default"}}
	s.declare()
}

func (s *scene) State() fsm.State                               { return s.state }
func (s *scene) Observed() planner.Observed                     { return s.o }
func (s *scene) NoteDrift(found map[planner.Addon][]plan.Drift) { s.o.Drift = found }
func (s *scene) NoteNode(string, *planner.Node)                 {}

func (s *scene) Commit(change fsm.Change) (err error) {
	s.state, err = s.state.Apply(change)
	return err
}

func (s *scene) CommitWithEvent(change fsm.Change, event plan.Event) error {
	s.events = append(s.events, event)
	return s.Commit(change)
}

// pass lets the leader work for a while, and gives its last warning.
func (s *scene) pass(d time.Duration) (warning error) {
	for range d / Tick {
		s.o.Now = s.o.Now.Add(Tick)
		warning = s.watcher.Reconcile(s.t.Context())
	}
	return warning
}

func (s *scene) answer(asked ...plan.Drift) plan.DriftReport {
	s.t.Helper()
	report, err := s.watcher.Answer(s.t.Context(), asked, "ann")
	must(s.t, err)
	return report
}

// wantDrift wants a plan to find exactly so much drift, each with these words.
func (s *scene) wantDrift(words ...string) []plan.Drift {
	s.t.Helper()
	report := s.answer()
	if len(report.Drift) != len(words) || len(report.Unchecked) > 0 {
		s.t.Fatalf("found %q, and could not check %q; want %q", report.Drift, report.Unchecked, words)
	}
	for i, d := range report.Drift {
		if got := d.String() + "; " + d.Risk; !strings.Contains(got, words[i]) {
			s.t.Errorf("found %q, want %q", got, words[i])
		}
	}
	return report.Drift
}

// wantField takes the key of an object, and a path with dots. What is not there is <nil>.
func (s *scene) wantField(key, field, want string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var got any
	if o := s.objects[key]; o != nil {
		got, _, _ = unstructured.NestedFieldNoCopy(o.Object, strings.Split(field, ".")...)
	}
	if !strings.Contains(fmt.Sprint(got), want) {
		s.t.Errorf("%s has %s %v, want %s", key, field, got, want)
	}
}

func (s *scene) create(manager, text string) {
	objects, err := manifest.Parse("---\n" + text)
	must(s.t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range objects {
		if namespaced(o.GetKind()) && o.GetNamespace() == "" {
			o.SetNamespace("default")
		}
		s.store(s.update(blank(o), o, manager))
	}
}

// edit sends a JSON merge patch, written as YAML, as kubectl or a controller does.
func (s *scene) edit(manager, key, patch string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, err := s.objects[key].MarshalJSON()
	must(s.t, err)
	changes, err := yaml.YAMLToJSON([]byte(patch))
	must(s.t, err)
	after, err := jsonpatch.MergePatch(before, changes)
	must(s.t, err)
	var next manifest.Object
	must(s.t, next.UnmarshalJSON(after))
	s.store(s.update(s.objects[key], &next, manager))
}

func (s *scene) remove(keys ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		delete(s.objects, key)
	}
}

func blank(o *manifest.Object) *manifest.Object {
	empty := &manifest.Object{}
	empty.SetGroupVersionKind(o.GroupVersionKind())
	return empty
}

func (s *scene) update(before, after *manifest.Object, manager string) *manifest.Object {
	updated, err := fieldManagerOf(after).Update(before.DeepCopy(), after, manager)
	if err != nil {
		s.t.Error(err)
		return after
	}
	return updated.(*manifest.Object)
}

func keyOf(o *manifest.Object) string { return plural(o.GetKind()) + "/" + o.GetName() }

func (s *scene) store(o *manifest.Object) {
	s.version++
	o.SetResourceVersion(fmt.Sprint(s.version))
	if o.GetUID() == "" {
		o.SetUID(types.UID(fmt.Sprint(s.version)))
	}
	s.objects[keyOf(o)] = o
}

// RoundTrip needs no socket, and takes no notice of a deadline.
func (s *scene) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	w.Header().Set("Content-Type", "application/json")
	answer, err := s.serve(r)
	if err != nil {
		status := apierrors.NewInternalError(err).Status()
		if known, ok := errors.AsType[*apierrors.StatusError](err); ok {
			status = known.Status()
		}
		status.Kind, status.APIVersion = "Status", "v1"
		w.WriteHeader(int(status.Code))
		answer = status
	}
	err = json.NewEncoder(w).Encode(answer)
	return w.Result(), err
}

func (s *scene) serve(r *http.Request) (any, error) {
	var groups metav1.APIGroupList
	last := path.Base(r.URL.Path)
	for version, kinds := range servedKinds {
		if r.URL.Path == "/apis/"+version || r.URL.Path == "/api/"+version {
			return metav1.APIResourceList{GroupVersion: version, APIResources: lists.Map(kinds, func(kind string) metav1.APIResource {
				return metav1.APIResource{Name: plural(kind), Kind: kind, Namespaced: namespaced(kind)}
			})}, nil
		}
		if kind, found := lists.Find(kinds, func(kind string) bool { return plural(kind) == last }); found && r.Method == http.MethodGet {
			return s.list(r, version, kind), nil
		}
		if group, _, named := strings.Cut(version, "/"); named {
			versions := []metav1.GroupVersionForDiscovery{{GroupVersion: version, Version: "v1"}}
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: versions})
		}
	}
	held := s.objects[path.Base(path.Dir(r.URL.Path))+"/"+last]
	switch {
	case last == "api":
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	case last == "apis":
		return groups, nil
	case r.Method != http.MethodGet:
		return s.write(r, held)
	case held == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, last)
	}
	return held, nil
}

func (s *scene) list(r *http.Request, version, kind string) any {
	selector, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
	items := []*manifest.Object{}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if o := s.objects[key]; o.GetKind() == kind && selector.Matches(labels.Set(o.GetLabels())) {
			items = append(items, o)
		}
	}
	var page metav1.ListMeta
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 && limit < len(items) {
		items, page.Continue = items[:limit], "more"
	}
	return map[string]any{"apiVersion": version, "kind": kind + "List", "metadata": page, "items": items}
}

func (s *scene) write(r *http.Request, held *manifest.Object) (any, error) {
	body, _ := io.ReadAll(r.Body)
	next, query := &manifest.Object{}, r.URL.Query()
	if err := next.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	before := cmp.Or(held, blank(next))
	if r.Method == http.MethodPatch {
		applied, err := fieldManagerOf(next).Apply(before.DeepCopy(), next, query.Get("fieldManager"), query.Get("force") == "true")
		if err != nil {
			return nil, err
		}
		next = applied.(*manifest.Object)
	} else {
		next = s.update(before, next, cmp.Or(query.Get("fieldManager"), "sealer-agent"))
	}
	plain, _, _ := unstructured.NestedStringMap(next.Object, "stringData")
	for key, text := range plain {
		_ = unstructured.SetNestedField(next.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
	}
	delete(next.Object, "stringData")
	if err := s.admit(held, next); err != nil {
		return nil, err
	}
	if !query.Has("dryRun") {
		s.store(next)
	}
	return next, nil
}
