package steps

import (
	"context"
	"crypto/tls"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/plan"
)

// kubeProxy is the network of a host on which only kube-proxy answers.
type kubeProxy struct {
	host.Network
	mode, lastSync string
	// tables has the one table that each look finds.
	tables []string
}

func (k *kubeProxy) Get(_ context.Context, _ *tls.Config, url string) (string, error) {
	if strings.HasSuffix(url, "/proxyMode") {
		return k.mode, nil
	}
	return `kubeproxy_sync_proxy_rules_last_timestamp_seconds{ip_family="IPv4"} ` + k.lastSync + "\n", nil
}

func (k *kubeProxy) Tables() (found []string, _ error) {
	found, k.tables = k.tables[:1], k.tables[1:]
	return found, nil
}

func TestOnlyAKubeProxyThatHasLostItsTableIsRestarted(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		const pod = "kube-system/kube-proxy-x"
		for name, proxy := range map[string]kubeProxy{
			"flushed":             {nil, "nftables", "1.7e+09", []string{"filter", "filter"}},
			"sound":               {nil, "nftables", "1.7e+09", []string{"kube-proxy"}},
			"starting":            {nil, "nftables", "0", []string{"filter"}},
			"just started":        {nil, "nftables", "1.7e+09", []string{"filter", "kube-proxy"}},
			"in its default mode": {nil, "iptables", "1.7e+09", []string{"filter", "filter"}},
		} {
			n.Pods[pod], n.agent.Host.Network = hosttest.Pod{Labels: map[string]string{"k8s-app": "kube-proxy"}}, &proxy
			must(n.t, n.pass(*n.step(plan.AwaitServiceProxy)))
			if _, runs := n.Pods[pod]; runs == (name == "flushed") {
				n.t.Errorf("%s: it still runs = %t", name, runs)
			}
		}
	})
}
