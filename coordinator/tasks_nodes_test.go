package coordinator

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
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

func (a *nodeAPI) client(t *testing.T) *kube.Client {
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	client, err := kube.New(&rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	must(t, err)
	return client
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

func leaderOfOne(t *testing.T) *leaderTerm {
	masters := bootstrap(t, 1)
	commitSpec(t, stagedSpec(masters...), masters...)
	return masters[0].leaderTerm.Load()
}

func TestARemovedHostsKubeletIsRefusedAndItsNodeDeleted(t *testing.T) {
	t.Parallel()
	leader := leaderOfOne(t)
	state := leader.machine.state()
	reused := state.Spec.Hosts[0].NodeName
	state.DroppedNodes = []string{"gone", reused}
	for version, want := range map[string][]string{
		"v1.29.9": {"DELETE gone"},
		"v1.30.0": {"PATCH sealer-removed-nodes", "PATCH sealer-removed-nodes", "DELETE gone"},
	} {
		server := &nodeAPI{nodes: []string{"gone", reused, "unknown"}}
		state.AddonImage.Kubernetes = version
		must(t, leader.deleteDroppedNodes(t.Context(), server.client(t), state))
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
	leader := leaderOfOne(t)
	state := leader.machine.state()
	for name, c := range map[string]struct {
		fate plan.Removal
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
		task.Host.Removal = c.fate
		if err := leader.runNodeTask(t.Context(), server.client(t), state, task); errors.Is(err, kube.ErrNotYet) != c.waits {
			t.Errorf("%s: the drain gave %v", name, err)
		}
	}
}
