package netpol

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually has a limit only for a test that hangs.
func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(2 * time.Minute); !reached(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("never: %s", what)
		}
	}
}

// apiServer lists and watches on loopback, like one from before watch lists.
type apiServer struct {
	*httptest.Server
	mu sync.Mutex
	// events are numbered by the version that each gives.
	events []event
	// news is closed at the next change.
	news chan struct{}
	// refusals has the status with which a resource fails.
	refusals map[string]int
	// asked counts the requests by resource, and patches has each as its path and body.
	asked   map[string]int
	patches []string
}

type event struct {
	resource, key string
	Type          string          `json:"type"`
	Object        json.RawMessage `json:"object"`
}

var kinds = map[string]schema.GroupVersionKind{
	"nodes": corev1.SchemeGroupVersion.WithKind("Node"), "namespaces": corev1.SchemeGroupVersion.WithKind("Namespace"),
	"pods": corev1.SchemeGroupVersion.WithKind("Pod"), "networkpolicies": networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"),
}

type apiObject interface {
	metav1.Object
	runtime.Object
}

func (a *apiServer) with(work func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	work()
}

func (a *apiServer) change(work func()) {
	a.with(func() {
		work()
		close(a.news)
		a.news = make(chan struct{})
	})
}

func (a *apiServer) send(verb string, object apiObject) {
	a.change(func() {
		for resource, kind := range kinds {
			if strings.HasSuffix(fmt.Sprintf("%T", object), "."+kind.Kind) {
				object.GetObjectKind().SetGroupVersionKind(kind)
				object.SetResourceVersion(strconv.Itoa(len(a.events) + 1))
				text, _ := json.Marshal(object)
				a.events = append(a.events, event{resource, object.GetNamespace() + "/" + object.GetName(), verb, text})
			}
		}
	})
}

func (a *apiServer) put(object apiObject) { a.send("MODIFIED", object) }

// refuse takes zero to serve again. With no resource it concerns all.
func (a *apiServer) refuse(resource string, status int) {
	a.change(func() { a.refusals[resource] = status })
}

func (a *apiServer) requests(resource string) (count int) {
	a.with(func() { count = a.asked[resource] })
	return count
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	resource, query := path.Base(r.URL.Path), r.URL.Query()
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked[resource]++
	refusal := func() int { return max(a.refusals[resource], a.refusals[""]) }
	switch {
	case refusal() != 0:
		w.WriteHeader(refusal())
	case r.Method == http.MethodPatch:
		a.patches = append(a.patches, r.URL.Path+" "+string(body))
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Pod"}`)
	case query.Has("sendInitialEvents"):
		w.WriteHeader(http.StatusUnprocessableEntity)
	case query.Has("watch"):
		for seen, _ := strconv.Atoi(query.Get("resourceVersion")); r.Context().Err() == nil && refusal() == 0; {
			for ; seen < len(a.events); seen++ {
				if a.events[seen].resource == resource {
					_ = json.NewEncoder(w).Encode(a.events[seen])
				}
			}
			w.(http.Flusher).Flush()
			news := a.news
			a.mu.Unlock()
			select {
			case <-news:
			case <-r.Context().Done():
			}
			a.mu.Lock()
		}
	default:
		a.list(w, resource)
	}
}

func (a *apiServer) list(w io.Writer, resource string) {
	newest, items := map[string]event{}, []json.RawMessage{}
	for _, e := range a.events {
		newest[e.resource+e.key] = e
	}
	for _, e := range newest {
		if e.resource == resource && e.Type != "DELETED" {
			items = append(items, e.Object)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"apiVersion": kinds[resource].GroupVersion().String(), "kind": kinds[resource].Kind + "List",
		"metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(len(a.events))}, "items": items,
	})
}

// machine is a host's files, and the API that it asks.
type machine struct {
	Options
	t   *testing.T
	api *apiServer
	// check is that of the last run.
	check probe.Check
}

func newMachine(t *testing.T, w world) *machine {
	dir := t.TempDir()
	api := &apiServer{news: make(chan struct{}), refusals: map[string]int{}, asked: map[string]int{}}
	api.Server = httptest.NewServer(api)
	t.Cleanup(api.Close)
	m := &machine{t: t, api: api, Options: Options{
		NodeName: thisNode, IP: nodeIP, Kubeconfig: dir + "/kubeconfig", LeaseDir: dir + "/leases", CacheDir: dir + "/cni",
		StateFile: dir + "/policy.json", Log: slog.New(slog.DiscardHandler),
	}}
	m.write(m.Kubeconfig, fmt.Sprintf(
		`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, api.URL))
	api.put(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: thisNode,
		},
		Spec: corev1.NodeSpec{PodCIDRs: []string{localSubnets[0].String(), localSubnets[1].String()}},
	})
	for _, namespace := range w.namespaces {
		api.put(namespace)
	}
	for _, pod := range w.pods {
		api.put(pod)
	}
	for _, policy := range w.policies {
		api.put(policy)
	}
	_, h := w.inputs()
	for _, sandbox := range h.Sandboxes {
		m.attach(sandbox)
	}
	return m
}

func (m *machine) write(path, text string) {
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(m.t, os.WriteFile(path, []byte(text), 0o600))
}

// attach leaves the files that host-local and containerd's libcni do, in their order.
func (m *machine) attach(s Sandbox) {
	id := "id" + s.Link
	for _, ip := range s.IPs {
		m.write(filepath.Join(m.LeaseDir, ip.String()), id+"\r\neth0")
		m.write(filepath.Join(m.LeaseDir, "last_reserved_ip.0"), ip.String())
	}
	m.write(filepath.Join(m.CacheDir, "results", "sealer-"+id+"-eth0"), fmt.Sprintf(
		`{"kind": "cniCacheV1", "containerId": %q, "ifName": "eth0", "networkName": "sealer",
		"cniArgs": [["K8S_POD_NAMESPACE", %q], ["K8S_POD_NAME", %q], ["K8S_POD_UID", %q], ["IgnoreUnknown", "1"]],
		"result": {"cniVersion": "1.0.0", "interfaces": [{"name": "cni0"}, {"name": %q}, {"name": "eth0", "sandbox": "/var/run/netns/cni-1"}]}}`,
		id, s.Namespace, s.Name, s.UID, s.Link))
}

// start returns when run has said that it has started. The test's end stops it too.
func (m *machine) start(run func(context.Context, Options, func(probe.Check)) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		_ = run(ctx, m.Options, func(check probe.Check) {
			m.check = check
			close(started)
		})
	}()
	<-started
	stop = func() {
		cancel()
		<-ended
	}
	m.t.Cleanup(stop)
	return stop
}

// awaitHealth waits for an error with these words, or with none for no error.
func (m *machine) awaitHealth(words string) {
	m.t.Helper()
	var last string
	eventually(m.t, "the answer has "+strconv.Quote(words), func() bool {
		err := m.check(m.t.Context())
		if fmt.Sprint(err) != last {
			last = fmt.Sprint(err)
			m.t.Log("the answer:", last)
		}
		return (err == nil) == (words == "") && strings.Contains(last, words)
	})
}
