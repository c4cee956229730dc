package flannel

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
)

func TestNodeIsAwaitedAndThenFollowed(t *testing.T) {
	type reply struct {
		status       int
		uid, podCIDR string
	}
	var current atomic.Pointer[reply]
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := current.Load()
		if r.URL.Path != "/api/v1/nodes/node1" || now.status != http.StatusOK {
			w.WriteHeader(now.status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"Node","apiVersion":"v1","metadata":{"name":"node1","uid":%q},"spec":{"podCIDR":%q}}`, now.uid, now.podCIDR)
	}))
	defer api.Close()
	n := &ownNode{config: podnet.Config{NodeName: "node1", Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}}
	writeKubeconfig := func(context string) {
		text := fmt.Sprintf(
			"current-context: %s\nclusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: %[1]s, context: {cluster: c}}]\n",
			context,
			api.URL,
		)
		if err := os.WriteFile(n.config.Kubeconfig, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	present := reply{http.StatusOK, "first", "10.0.0.0/24"}

	if n.find(t.Context()) == nil {
		t.Error("found without a kubeconfig")
	}
	writeKubeconfig("old")
	for _, r := range []reply{{status: http.StatusForbidden}, {status: http.StatusNotFound}, {http.StatusOK, "first", ""}, present} {
		current.Store(&r)
		if err := n.find(t.Context()); (err == nil) != (r == present) {
			t.Errorf("find with %+v: %v", r, err)
		}
	}
	for r, restart := range map[reply]bool{
		present:                                  false,
		{status: http.StatusServiceUnavailable}:  false,
		{status: http.StatusNotFound}:            true,
		{http.StatusOK, "second", "10.0.0.0/24"}: true,
	} {
		current.Store(&r)
		if err := n.changed(t.Context()); (err != nil) != restart {
			t.Errorf("changed with %+v: %v", r, err)
		}
	}
	current.Store(&present)
	writeKubeconfig("renewed")
	if n.changed(t.Context()) == nil {
		t.Error("a new credential went unnoticed")
	}
}
