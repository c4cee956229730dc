//go:build e2e

package e2e

import (
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// The host gives itself both addresses.
const (
	innerAddress     = "10.77.0.1"
	upstreamResolver = "10.77.0.53"
)

// layHazards gives a host swap, a second link, systemd-resolved's stub, and a proxy for logins and
// services. The proxy is a closed port of the host's own, and attempts to reach it are counted.
const layHazards = showSwap + `
ip link add inner type bridge && ip address add "$1/24" dev inner && ip address add "$2/24" dev inner && ip link set inner up
echo 'nameserver 127.0.0.53' >/etc/resolv.conf
mkdir -p /run/systemd/resolve /etc/systemd/system.conf.d && echo "nameserver $2" >/run/systemd/resolve/resolv.conf
nft 'table ip proxy { chain out { type filter hook output priority 0; tcp dport 3128 counter; }; }'
printf '%s=http://127.0.0.1:3128\n' HTTP_PROXY HTTPS_PROXY http_proxy https_proxy >/etc/environment
printf '[Manager]\nDefaultEnvironment=%s\n' "$(xargs </etc/environment)" >/etc/systemd/system.conf.d/proxy.conf
systemctl daemon-reload`

// wantHazardsAvoided looks at a ready cluster of one host, on which layHazards ran before the install.
func wantHazardsAvoided(t *testing.T, h *lab.Host) {
	t.Run("the kubelet runs beside swap", func(t *testing.T) {
		wantOutput(
			t,
			h,
			`grep -c swapfile "/proc/$(pgrep -x kubelet)/root/proc/swaps"; grep failSwapOn /var/lib/kubelet/config.yaml`,
			"1\nfailSwapOn: false",
		)
	})
	t.Run("the internal address wins over that of SSH and the default route", func(t *testing.T) {
		wantOutput(
			t,
			h,
			`ip route show default | grep -o 'dev [^ ]*'; ip -d link show flannel.1 | grep -o 'local [^ ]* dev [^ ]*'`,
			"dev eth0\nlocal "+innerAddress+" dev inner",
		)
		wantOutput(t, h, `{
kubectl get nodes -o jsonpath='{.items[*].status.addresses[?(@.type=="InternalIP")].address}{"\n"}'
kubectl get endpointslice kubernetes -o jsonpath='{.endpoints[*].addresses[*]}{"\n"}'
sed -n 's,.*--initial-advertise-peer-urls=https://\(.*\):2380,\1,p' /etc/kubernetes/manifests/etcd.yaml
} | uniq -c | xargs`, "3 "+innerAddress)
	})
	t.Run("no pod gets the loopback resolver", func(t *testing.T) {
		wantOutput(
			t,
			h,
			`grep -h nameserver /var/lib/containerd/io.containerd.grpc.v1.cri/sandboxes/*/resolv.conf | sort -u`,
			"nameserver "+upstreamResolver,
		)
	})
	t.Run("containerd keeps the proxy, and no cluster traffic goes there", func(t *testing.T) {
		wantOutput(t, h, `grep -z ^HTTPS_PROXY= "/proc/$(pgrep -x containerd)/environ" | tr -d '\0'`, "HTTPS_PROXY=http://127.0.0.1:3128")
		wantOutput(t, h, `kubectl -n kube-system get pods -o jsonpath='{..env[*].name}' | xargs -n1 | grep -i _proxy || true`, "")
		wantOutput(t, h, `nft list table ip proxy | grep -o 'packets [0-9]*'`, "packets 0")
	})
}
