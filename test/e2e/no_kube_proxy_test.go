//go:build e2e

package e2e

import "testing"

const (
	// ownNetwork and ownServices stand in, on one host, for a pod network that replaces kube-proxy.
	ownNetwork = `mkdir -p /etc/cni/net.d; echo '{"cniVersion": "1.0.0", "name": "own", "plugins": [{"type": "bridge", "bridge": "own0",
"isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "100.64.0.0/24"}}]}' >/etc/cni/net.d/10-own.conflist`
	ownServices = `nft "table ip own {
  chain pods { type nat hook prerouting priority 0; ip daddr 10.96.0.1 tcp dport 443 dnat to $1:6443; }
  chain host { type nat hook output priority 0; }
}"`
	ownDNS = `dns=$(kubectl -n kube-system get pods -l k8s-app=kube-dns -o jsonpath='{.items[0].status.podIP}')
nft "add rule ip own host ip daddr 10.96.0.10 dnat to $dns"`
	// showKubeProxy counts its objects, its processes, its chains of both families, and its tables.
	showKubeProxy = `kubectl -n kube-system get daemonsets,configmaps,serviceaccounts -o name | grep -c kube-proxy || true
pgrep -cx kube-proxy || true
(iptables-save; ip6tables-save) | grep ^:KUBE- | grep -cvE 'KUBE-(FIREWALL|KUBELET-CANARY|IPTABLES-HINT)' || true
nft list tables | grep -c kube-proxy || true`
)

// TestNoKubeProxy installs without kube-proxy, and then turns it on and off in each mode that the lab's kernel has.
func TestNoKubeProxy(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "noproxy", 1, 0)
	host := s.masters[0]
	declare := func(mode string) {
		s.declare(t, "network: {plugin: none, proxyMode: "+mode+"}", "management: {autoRepair: false}")
	}

	stage(t, "the install waits for no kube-proxy, and is ready once Services are served", func(t *testing.T) {
		declare("none")
		s.expect(t, 0, apply, "once you add a pod network")
		sh(t, host, ownServices+"\n"+ownNetwork, host.IP.String())
		holds(t, host, "kubectl -n kube-system wait --for condition=Ready pods -l k8s-app=kube-dns")
		if s.status(t).Ready {
			t.Error("the cluster is ready while nothing serves the address of DNS")
		}
		sh(t, host, ownDNS)
		s.awaitReady(t)
		wantOutput(t, host, showKubeProxy, "0\n0\n0\n0")
		s.wantGetToChangeNothing(t)
	})
	for _, mode := range [][2]string{{"iptables", "iptables-save | grep KUBE-SVC-"}, {"nftables", "nft list table ip kube-proxy"}} {
		stage(t, mode[0]+" comes, and goes with its rules", func(t *testing.T) {
			declare(mode[0])
			s.expect(t, 0, apply, "install kube-proxy")
			sh(t, host, mode[1])
			declare("none")
			s.expect(t, 2, apply, "uninstall kube-proxy", "add --prune")
			s.seed(t, prune...)
			wantOutput(t, host, showKubeProxy, "0\n0\n0\n0")
			sh(t, host, "iptables -S KUBE-FIREWALL; nft list table ip own")
			s.awaitReady(t)
		})
	}
}
