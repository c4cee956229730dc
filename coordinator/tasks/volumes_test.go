package tasks

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

// The scaler takes back a worker whose drain fails, and would delete it otherwise.
func TestAWorkerThatGotAVolumeAfterItWasChosenToRetireDoesNotDrain(t *testing.T) {
	t.Parallel()
	const (
		node = `{"metadata": {"name": "w1", "labels": {"kubernetes.io/hostname": "w1"}}, "spec": {"unschedulable": true},
			"status": {"conditions": [{"type": "Ready", "status": %q}]}}`
		claim  = `{"metadata": {"namespace": "shop", "name": "db", "annotations": {"volume.kubernetes.io/selected-node": %q}}}`
		volume = `{"metadata": {"name": "pvc-1"}, "spec": {"local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [
			{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [%q]}]}]}}}}`
	)
	leader := newLeader(t, 1)
	state := leader.State()
	for _, c := range []struct {
		claimOn, volumeOn, ready string
		retires                  bool
		want                     string
	}{
		{"w2", "w1", "True", true, "the PersistentVolume pvc-1 is on w1"},
		{"w2", "w1", "Unknown", true, "the PersistentVolume pvc-1 is on w1"},
		{"w1", "w2", "True", true, "the claim shop/db is about to get a volume on w1"},
		{"w1", "w2", "Unknown", true, kube.ErrNotYet.Error()},
		{"w2", "w2", "True", true, kube.ErrNotYet.Error()},
		{"w1", "w1", "True", false, kube.ErrNotYet.Error()},
	} {
		answers := map[string]string{
			"w1":                     fmt.Sprintf(node, c.ready),
			"pods":                   `{"items": [{"metadata": {"name": "web", "ownerReferences": [{"controller": true}]}}]}`,
			"eviction":               `{}`,
			"persistentvolumeclaims": `{"items": [` + fmt.Sprintf(claim, c.claimOn) + `]}`,
			"persistentvolumes":      `{"items": [` + fmt.Sprintf(volume, c.volumeOn) + `]}`,
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, answers[path.Base(r.URL.Path)])
		}))
		t.Cleanup(server.Close)
		client, err := kube.New(&rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
		must(t, err)
		leader.runner.API = func() (API, error) { return client, nil }
		worker := plan.Host{NodeName: "w1", Removal: plan.Removed, Retires: c.retires}
		err = leader.runFrom(state, planner.Task{Kind: plan.DrainNode, Host: worker, Drain: plan.DefaultUpgrade.Drain})
		if !strings.Contains(fmt.Sprint(err), c.want) || errors.Is(err, kube.ErrNotYet) != (c.want == kube.ErrNotYet.Error()) {
			t.Errorf("%+v: the drain gave %v", c, err)
		}
	}
}
