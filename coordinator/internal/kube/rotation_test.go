package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/plan"
)

var bundlePublished = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// dnsPod is one of two replicas, made in a year before or after bundlePublished.
func dnsPod(name, node string, year int, ready string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "namespace": "kube-system", "creationTimestamp": "%d-06-01T00:00:00Z",
		"ownerReferences": [{"kind": "ReplicaSet", "name": "dns", "controller": true}]},
		"spec": {"nodeName": %q, "serviceAccountName": "dns", "volumes": [{"projected": {"sources": [{"serviceAccountToken": {}}]}}]},
		"status": {"conditions": [{"type": "Ready", "status": %q}],
		"containerStatuses": [{"state": {"running": {"startedAt": "%[2]d-06-01T00:00:00Z"}}}]}}`, name, year, node, ready)
}

// apiWithPods has the Node "up", which is Ready. It notes the pods that are deleted.
func apiWithPods(t *testing.T, deleted *[]string, pods ...string) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodDelete {
			*deleted = append(*deleted, path.Base(r.URL.Path))
		}
		fmt.Fprint(w, map[string]string{
			"nodes": `{"items": [{"metadata": {"name": "up"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}]}`,
			"pods":  `{"items": [` + strings.Join(pods, ",") + `]}`,
			"dns":   `{"spec": {"replicas": 2}}`,
		}[path.Base(r.URL.Path)])
	}))
	t.Cleanup(server.Close)
	return &Client{api: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
}

func TestAnAddonLosesOnePodAtATime(t *testing.T) {
	old := dnsPod("old", "up", 2029, "True")
	for name, c := range map[string]struct {
		pods []string
		want string
	}{
		"both are old":                     {[]string{old, dnsPod("other", "up", 2029, "True")}, "old"},
		"the successor is not made":        {[]string{old}, "wait"},
		"the successor is not ready":       {[]string{old, dnsPod("new", "up", 2030, "False")}, "wait"},
		"the successor is ready":           {[]string{old, dnsPod("new", "up", 2030, "True")}, "old"},
		"an old one serves nothing":        {[]string{old, dnsPod("idle", "up", 2029, "False")}, "idle"},
		"the last is on a host that's off": {[]string{dnsPod("away", "off", 2029, "True"), dnsPod("new", "up", 2030, "True")}, "done"},
	} {
		var did []string
		accounts := []plan.Object{{Kind: "ServiceAccount", Namespace: "kube-system", Name: "dns"}}
		noneLeft, err := apiWithPods(t, &did, c.pods...).RestartNextPod(t.Context(), accounts, bundlePublished)
		if errors.Is(err, ErrNotYet) {
			did, err = append(did, "wait"), nil
		}
		if noneLeft {
			did = append(did, "done")
		}
		if err != nil || !slices.Equal(did, []string{c.want}) {
			t.Errorf("%s: did %v, want %s: %v", name, did, c.want, err)
		}
	}
}

func TestOnlyOldPodsWithATokenDependOnTheOldKeys(t *testing.T) {
	tokenless := strings.Replace(dnsPod("tokenless", "up", 2029, "True"), "serviceAccountToken", "downwardAPI", 1)
	client := apiWithPods(t, nil, dnsPod("old", "up", 2029, "True"), dnsPod("new", "up", 2030, "True"), tokenless)
	names, err := client.PodsFromBefore(t.Context(), func(plan.Object) time.Time { return bundlePublished })
	if err != nil || !slices.Equal(names, []string{"kube-system/old"}) {
		t.Errorf("got %v, %v", names, err)
	}
}
