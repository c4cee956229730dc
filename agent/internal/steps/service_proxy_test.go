package steps

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/nftables"
)

func TestOnlyAKubeProxyThatHasLostItsTableIsRestarted(t *testing.T) {
	for name, c := range map[string]struct {
		mode, lastSync string
		// tables has the one table that each look finds.
		tables []string
		want   bool
	}{
		"flushed":             {"nftables", "1.7e+09", []string{"filter", "filter"}, true},
		"sound":               {"nftables", "1.7e+09", []string{"kube-proxy"}, false},
		"starting":            {"nftables", "0", []string{"filter"}, false},
		"just started":        {"nftables", "1.7e+09", []string{"filter", "kube-proxy"}, false},
		"in its default mode": {"iptables", "1.7e+09", []string{"filter", "filter"}, false},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc("/proxyMode", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.mode) })
		mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "kubeproxy_sync_proxy_rules_last_timestamp_seconds{ip_family=\"IPv4\"} %s\n", c.lastSync)
		})
		proxy := httptest.NewServer(mux)
		looks := 0
		got := proxyLostItsTable(t.Context(), proxy.URL, func() ([]*nftables.Table, error) {
			looks++
			return []*nftables.Table{{Name: c.tables[looks-1]}}, nil
		})
		if proxy.Close(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
