package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// nodeAPI has Nodes that are Ready, and pods that never end. It notes what is written to it.
type nodeAPI struct {
	nodes []string
	pods  []corev1.Pod

	mu sync.Mutex
	// writes holds each request's method and the last part of its path, and bodies what they sent.
	writes []string
	bodies string
}

// serve becomes the API of a leader's tasks.
func (a *nodeAPI) serve(l *fakeLeader) {
	t := l.t
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	client, err := kube.New(&rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	must(t, err)
	l.runner.API = func() (API, error) { return client, nil }
}

func (a *nodeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	ready := func(name string) (node corev1.Node) {
		node.Name, node.Status.Conditions = name, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		return node
	}
	var answer any
	switch name := path.Base(r.URL.Path); {
	case r.Method != http.MethodGet:
		body, _ := io.ReadAll(r.Body)
		a.writes, a.bodies, answer = append(a.writes, r.Method+" "+name), a.bodies+string(body), json.RawMessage(body)
	case name == "pods":
		answer = corev1.PodList{Items: a.pods}
	case name == "nodes":
		var list corev1.NodeList
		for _, name := range a.nodes {
			list.Items = append(list.Items, ready(name))
		}
		answer = list
	default:
		answer = ready(name)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func TestARemovedHostsKubeletIsRefusedAndItsNodeDeleted(t *testing.T) {
	t.Parallel()
	leader := newLeader(t, 1)
	state := leader.State()
	reused := state.Spec.Hosts[0].NodeName
	state.DroppedNodes = []string{"gone", reused}
	for version, want := range map[string][]string{
		"v1.29.9": {"DELETE gone"},
		"v1.30.0": {"PATCH sealer-removed-nodes", "PATCH sealer-removed-nodes", "DELETE gone"},
	} {
		server := &nodeAPI{nodes: []string{"gone", reused, "unknown"}}
		state.AddonImage.Kubernetes = version
		server.serve(leader)
		must(t, leader.runFrom(state, planner.Task{Kind: plan.DeleteDroppedNodes}))
		if !slices.Equal(server.writes, want) {
			t.Errorf("%s: did %q, want %q", version, server.writes, want)
		}
		for _, part := range []string{
			`"!(request.userInfo.username in [\"system:node:gone\"])"`, `"nodes"`, `"certificatesigningrequests"`,
			`"policyName":"sealer-removed-nodes"`, `"validationActions":["Deny"]`,
		} {
			if len(want) > 1 && !strings.Contains(server.bodies, part) {
				t.Errorf("%s: the policy and its binding lack %s", version, part)
			}
		}
	}
}

func TestAKubeletThatEndsNoPodCannotHoldUpItsHostsRemoval(t *testing.T) {
	t.Parallel()
	leader := newLeader(t, 1)
	state := leader.State()
	for name, c := range map[string]struct {
		removal plan.Removal
		// late is the time since the pod's grace period ended.
		late  time.Duration
		waits bool
	}{
		"removed, within the grace period": {plan.Removed, -time.Hour, true},
		"removed, just after it":           {plan.Removed, time.Second, true},
		"removed, long after it":           {plan.Removed, 3 * time.Minute, false},
		"demoted":                          {plan.Demoted, time.Hour, true},
		"upgraded":                         {"", time.Hour, true},
	} {
		server := &nodeAPI{
			pods: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "web", DeletionTimestamp: new(metav1.NewTime(time.Now().Add(-c.late)))}}},
		}
		task := planner.Task{Kind: plan.DrainNode, Host: state.Spec.Hosts[0], Drain: plan.DefaultUpgrade.Drain}
		task.Host.Removal = c.removal
		server.serve(leader)
		if err := leader.runFrom(state, task); errors.Is(err, kube.ErrNotYet) != c.waits {
			t.Errorf("%s: the drain gave %v", name, err)
		}
	}
}

// memoryAPI keeps Nodes, and notes every other call.
type memoryAPI struct {
	API
	nodes map[string]planner.Node
	calls []string
}

func newMemoryAPI(l *fakeLeader, names ...string) *memoryAPI {
	a := &memoryAPI{nodes: map[string]planner.Node{}}
	for _, name := range names {
		a.nodes[name], l.nodes[name] = planner.Node{Ready: true}, planner.Node{Ready: true}
	}
	l.runner.API = func() (API, error) { return a, nil }
	return a
}

func (a *memoryAPI) note(call ...any) error {
	a.calls = append(a.calls, strings.TrimSpace(fmt.Sprintln(call...)))
	return nil
}

func (a *memoryAPI) Nodes(context.Context) (map[string]planner.Node, error) {
	return maps.Clone(a.nodes), nil
}

func (a *memoryAPI) LabelNode(_ context.Context, name string, old, wanted plan.LabelsAndTaints) (planner.Node, error) {
	return planner.Node{LabelsAndTaints: wanted}, a.note("label", name, "from", old.Labels, "to", wanted.Labels)
}

func (a *memoryAPI) Cordon(_ context.Context, name string, cordoned bool) (planner.Node, error) {
	a.nodes[name] = planner.Node{Ready: true, Cordoned: cordoned}
	return a.nodes[name], nil
}

func (a *memoryAPI) Evict(_ context.Context, name string, _, _ bool, _ plan.Drain) error {
	return a.note("evict from", name, "cordoned", a.nodes[name].Cordoned)
}

func (a *memoryAPI) DeleteNode(_ context.Context, name string) error {
	delete(a.nodes, name)
	return nil
}

func (a *memoryAPI) GrantAccess(context.Context) error { return a.note("grant access") }

func (a *memoryAPI) RewriteSecrets(context.Context) error { return a.note("rewrite Secrets") }

func (a *memoryAPI) wantCalls(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(a.calls, want) {
		t.Errorf("did %q, want %q", a.calls, want)
	}
}

func TestOnlyTheLabelsThatTheLeaderSetAreTakenOff(t *testing.T) {
	leader := newLeader(t, 1)
	server := newMemoryAPI(leader, "m1")
	for _, labels := range []map[string]string{{"a": "1"}, {"b": "2"}} {
		must(t, leader.run(planner.Task{
			Kind: plan.LabelNode, Host: leader.State().Spec.Hosts[0], LabelsAndTaints: plan.LabelsAndTaints{Labels: labels},
		}))
	}
	server.wantCalls(t, "label m1 from map[] to map[a:1]", "label m1 from map[a:1] to map[b:2]")
}

func TestANodeIsCordonedBeforeItsDrainAndTheLeaderSeesEachChange(t *testing.T) {
	leader := newLeader(t, 1)
	server, h := newMemoryAPI(leader, "m1"), leader.State().Spec.Hosts[0]
	for _, c := range []struct {
		kind     plan.TaskKind
		cordoned bool
	}{{plan.CordonNode, true}, {plan.UncordonNode, false}, {plan.DrainNode, true}, {plan.DeleteNode, false}} {
		must(t, leader.run(planner.Task{Kind: c.kind, Host: h, Drain: plan.Drain{Enabled: true}}))
		if server.nodes["m1"].Cordoned != c.cordoned || !reflect.DeepEqual(leader.nodes, server.nodes) {
			t.Errorf("after %s the API has %v, and the leader %v", c.kind, server.nodes, leader.nodes)
		}
	}
	server.wantCalls(t, "evict from m1 cordoned true")
	if slot := leader.State().Slots["m1"]; slot.Stage != fsm.Drained || len(server.nodes) > 0 {
		t.Errorf("the slot is %+v, and the Nodes are %v", slot, server.nodes)
	}
}

func TestARestoreDeletesNoNodeOfAHostThatHasJustBeenAdded(t *testing.T) {
	leader := newLeader(t, 2)
	server, before := newMemoryAPI(leader, "m1", "m2", "stale"), leader.State()
	before.Spec.Hosts = before.Spec.Hosts[:1]
	must(t, leader.runFrom(before, planner.Task{Kind: plan.DeleteStaleNodes}))
	if left := slices.Sorted(maps.Keys(server.nodes)); !slices.Equal(left, []string{"m1", "m2"}) {
		t.Errorf("the Nodes are %q", left)
	}
}

func TestKubeadmsConfigurationIsUploadedThroughAMasterThatServes(t *testing.T) {
	leader := newLeader(t, 2)
	server, failure := newMemoryAPI(leader), errors.New("connection refused")
	leader.runner.Kubeadm = func(_ context.Context, _, config string, phase ...string) (string, error) {
		_ = server.note(phase, "through m2:", strings.Contains(config, "advertiseAddress: 192.0.2.2"))
		return "", failure
	}
	task := planner.Task{Kind: plan.PublishConfig, Via: leader.State().Spec.Hosts[1]}
	if err := leader.run(task); !errors.Is(err, failure) || !strings.Contains(err.Error(), "192.0.2.2") {
		t.Errorf("a failure gave %v", err)
	}
	failure = nil
	must(t, leader.run(task))
	server.wantCalls(t, "[upload-config all] through m2: true", "[upload-config all] through m2: true", "grant access")
}

func TestSecretsAreRewritten(t *testing.T) {
	leader := newLeader(t, 1)
	server := newMemoryAPI(leader)
	must(t, leader.run(planner.Task{Kind: plan.RewriteSecrets}))
	server.wantCalls(t, "rewrite Secrets")
}
