package steps

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/runner"
)

func TestAPodThatRefusesAnonymousProbesFailsAtOnce(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/livez" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	// kubeadm has named the port since 1.34.
	manifest := fmt.Sprintf(`spec:
  containers:
  - ports: [{name: probe-port, containerPort: %d}]
    livenessProbe: {httpGet: {path: /livez, port: probe-port, scheme: HTTPS}}
`, netip.MustParseAddrPort(server.Listener.Addr().String()).Port())
	must(t, passesProbes(t.Context(), manifest, "127.0.0.1"))
	err := passesProbes(t.Context(), manifest+"    readinessProbe: {httpGet: {host: 127.0.0.1, path: /readyz, port: probe-port, scheme: HTTPS}}", "127.0.0.1")
	if _, waits := errors.AsType[runner.Waiting](err); waits || !strings.Contains(fmt.Sprint(err), "/readyz: 401") {
		t.Errorf("got %v", err)
	}
}
