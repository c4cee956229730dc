package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// engineWithAHost stands in for a Docker engine that holds prod's one stopped host, until that is removed.
func engineWithAHost(t *testing.T) (removed *atomic.Bool) {
	const host = `[{"Id": "prod-master-1", "Names": ["/prod-master-1"], "State": "exited", "Labels":
		{"io.sealer.group": "prod", "io.sealer.format": "1", "io.sealer.address": "127.0.0.2", "io.sealer.ports": "{}"}}]`
	removed = new(atomic.Bool)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.44")
		w.Header().Set("Content-Type", "application/json")
		path := r.URL.Path
		if path == "/_ping" {
			return
		}
		switch {
		case strings.HasSuffix(path, "/version"), strings.HasSuffix(path, "/info"):
			fmt.Fprint(w, "{}")
		case r.Method == http.MethodDelete && strings.HasSuffix(path, "/containers/prod-master-1"):
			removed.Store(true)
		case strings.HasSuffix(path, "/containers/json") && !removed.Load():
			fmt.Fprint(w, host)
		case strings.HasSuffix(path, "/containers/json"), strings.HasSuffix(path, "/networks"):
			fmt.Fprint(w, "[]")
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	return removed
}

func TestDeleteWithNoTerminalNeedsYes(t *testing.T) {
	laptop(t)
	removed := engineWithAHost(t)
	clusterfile(t, "provider: CONTAINER", "ssh: {passwd: "+secret+"}", "masters: {count: 1}")

	_, stderr := seed(t, 2, "delete")
	wantIn(t, stderr, "prod-master-1", "needs --yes")
	if removed.Load() {
		t.Fatal("the host was removed without --yes")
	}
	if stdout, _ := seed(t, 0, "delete --yes"); stdout != "prod is deleted\n" || !removed.Load() {
		t.Errorf("got %q, and removed = %v", stdout, removed.Load())
	}
	if stdout, _ := seed(t, 0, "delete"); stdout != "prod does not exist\n" {
		t.Errorf("got %q", stdout)
	}
}
