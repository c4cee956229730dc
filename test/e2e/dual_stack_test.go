//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/test/lab"
)

const (
	// The pod range is too small for a /64 on each host, which kubeadm accepts only with the right flag.
	dualStack = "network: {podCIDR: '10.244.0.0/16,fd00:10:244::/64', svcCIDR: '10.96.0.0/22,fd00:10:96::/112'}"
	// The lab is the hosts' router, and has an address that they reach only by their default route.
	hostsPrefixV6, routerV6, outsideV6 = "fd00:1ab::/64", "fd00:1ab::1", "fd00:ff::1"

	showAddressV6 = `ip -6 -o address show dev eth0 scope global -tentative | grep -o 'fd00:1ab:[0-9a-f:]*'`
	showRouterV6  = `ip -6 route show default | grep 'proto ra'`
	// showNetworkV6 is for a failure.
	showNetworkV6 = `ip -6 address; ip -6 route; ip -6 neighbour; ip6tables-save -c | grep -v '^.0:0. -A ufw'; nft list table ip6 sealer
journalctl -u sealer-node -n 25 --no-pager | cut -c1-300; kubectl get pods -A -o wide; true`
)

// dualStackSite has a master with firewalld and no IPv6 address, and a worker with ufw that learns its address and route from a router.
type dualStackSite struct {
	*site
	master, worker *lab.Host
	link           string
}

func newDualStackSite(t *testing.T) dualStackSite {
	hosts, err := lab.NewIPv6Hosts(t.Context(), "dual", 2)
	check(t, err)
	s := dualStackSite{site: newLaptop(t, "dual"), master: hosts[0], worker: hosts[1]}
	s.masters, s.workers = hosts[:1], hosts[1:]
	t.Cleanup(func() {
		s.explainFailure(t)
		for _, h := range hosts {
			if t.Failed() {
				state, _ := h.Exec(context.Background(), nil, "sh", "-c", "export KUBECONFIG=/etc/kubernetes/admin.conf\n"+showNetworkV6)
				t.Log(h.Name, state)
			}
		}
		check(t, lab.RemoveHosts(context.Background(), s.name))
	})
	var installs errgroup.Group
	for h, firewall := range map[*lab.Host][2]string{s.master: {"firewalld", startFirewalld}, s.worker: {"ufw", startUFW + "; systemctl start ufw"}} {
		installs.Go(func() error {
			_, err := on(t, h, installPackages+"\n"+firewall[1], firewall[0])
			return err
		})
	}
	check(t, installs.Wait())
	s.link, _ = s.bridge(t)
	// Hosts drop their route through a neighbour which says that it is no router.
	local(t, "sysctl", "-w", "net.ipv6.conf."+s.link+".forwarding=1")
	local(t, "ip", "address", "add", routerV6+"/64", "dev", s.link, "nodad")
	local(t, "ip", "address", "add", outsideV6+"/128", "dev", s.link, "nodad")
	sh(t, s.master, "sysctl -w net.ipv6.conf.eth0.accept_ra=0")
	return s
}

// advertise gives the worker's address, once it has that and its route. No advertisement is sent at any other time.
func (s dualStackSite) advertise(t *testing.T) (address string) {
	t.Helper()
	eventually(t, "the worker takes a router advertisement", func() (err error) {
		if err = lab.Advertise(s.link, netip.MustParsePrefix(hostsPrefixV6)); err == nil {
			address, err = on(t, s.worker, showRouterV6+" >/dev/null; "+showAddressV6)
		}
		return err
	})
	return address
}

// wantBothFamilies has each pod fetch the other's page at each address of that pod and of its Service.
func (s dualStackSite) wantBothFamilies(t *testing.T) {
	t.Helper()
	const fetch = `set -- $1 $2 $(kubectl get pod $2 -o jsonpath='{.status.podIPs[*].ip}') $(kubectl get service $2 -o jsonpath='{.spec.clusterIPs[*]}')
for address in $3 "[$4]" $5 "[$6]"; do
  test "$(timeout 20 kubectl exec $1 -- /bin/busybox timeout 5 /bin/busybox wget -qO- "http://$address/")" = $2 || { echo "$address is silent"; false; }
done`
	holds(t, s.master, fetch, "ping", "pong")
	holds(t, s.master, fetch, "pong", "ping")
}

// wantPoliciesOnBothFamilies needs ping on the master, and pong and port on the worker. It leaves no policy.
func (s dualStackSite) wantPoliciesOnBothFamilies(t *testing.T) {
	t.Cleanup(func() { s.explainPolicies(t) })
	defer sh(t, s.master, "kubectl delete networkpolicy --all")
	pong := strings.Fields(sh(t, s.master, "kubectl get pod pong -o jsonpath='{.status.podIPs[*].ip}'"))
	if len(pong) != 2 {
		t.Fatalf("pong has the addresses %v", pong)
	}
	byIPv4, byIPv6 := pong[0], "["+pong[1]+"]"
	wantOpen := func(from, to string) {
		t.Helper()
		holds(t, s.master, `test "$(kubectl exec "$1" -- /bin/busybox timeout 5 /bin/busybox wget -qO- "http://$2/")" = pong`, from, to)
	}
	add := func(name, spec string) { sh(t, s.master, `echo "$1" | kubectl apply -f -`, policyManifest(name, spec)) }

	wantOpen("port", byIPv4)
	wantOpen("port", byIPv6)
	add("pong", "podSelector: {matchLabels: {app: pong}}, ingress: [{from: [{podSelector: {matchLabels: {app: ping}}}]}]")
	wantShut(t, s.master, "port", byIPv4)
	wantShut(t, s.master, "port", byIPv6)
	s.wantBothFamilies(t)
	holds(t, s.worker, `timeout 5 bash -c ': </dev/tcp/$0/80' "$1"`, pong[1])

	sh(t, s.worker, `nft 'table ip6 seen { chain answers { type filter hook forward priority 10; udp sport 7449 counter; }; }'`)
	defer sh(t, s.worker, "nft delete table ip6 seen")
	holds(t, s.worker, `nft list table ip6 seen | grep 'packets [1-9]'`)

	add("ping", `podSelector: {matchLabels: {app: ping}}, policyTypes: [Egress], egress: [{to: [{ipBlock: {cidr: "fd00:10:244::/64"}}]}]`)
	wantShut(t, s.master, "ping", byIPv4)
	wantOpen("ping", byIPv6)
}

// TestDualStack installs a cluster with both families, through the real firewalld and ufw.
func TestDualStack(t *testing.T) {
	runAs(t, &smallCluster)
	s := newDualStackSite(t)
	master, worker, address := s.master, s.worker, s.advertise(t)
	leftovers := func(t *testing.T) string {
		const ipv6 = "\nip -6 route | sed 's/ expires [0-9]*sec//'; nft list tables | grep sealer || true"
		return sh(t, master, showFirewalld+ipv6) + sh(t, worker, showUFW+ipv6)
	}
	before, pristine := leftovers(t), s.inventory(t)
	s.declare(t, dualStack)

	t.Run("check names what IPv6 lacks", func(t *testing.T) {
		sh(t, master, "sysctl -w net.ipv6.conf.default.disable_ipv6=1")
		sh(t, worker, "ip link set eth0 mtu 1300; sed -i s/^IPV6=yes/IPV6=no/ /etc/default/ufw")
		defer sh(t, master, "sysctl -w net.ipv6.conf.default.disable_ipv6=0")
		defer sh(t, worker, "ip link set eth0 mtu 1500; sed -i s/^IPV6=no/IPV6=yes/ /etc/default/ufw")
		s.expect(t, 1, []string{"check"}, "IPv6 is disabled by the sysctl net.ipv6.conf.default", "eth0 has an MTU of 1300", "ufw is set to drop")
	})
	stage(t, "pods and Services have both families, and a Node has what its host has", func(t *testing.T) {
		s.expect(t, 0, apply, "eth0 has no IPv6 address")
		sh(t, worker, showRouterV6)
		wantOutput(t, master, `kubectl get nodes -o jsonpath='{.items[*].status.addresses[?(@.type=="InternalIP")].address}'`,
			fmt.Sprint(master.IP, " ", worker.IP, " ", address))
		startHostPort(t, master, worker)
		wantPodsTalk(t, master, master.Name, worker.Name)
		sh(t, master, `kubectl patch service ping pong -p '{"spec": {"ipFamilyPolicy": "RequireDualStack"}}'`)
		s.wantBothFamilies(t)
		holds(t, master, `timeout 5 bash -c ": </dev/tcp/$(kubectl get service pong -o jsonpath='{.spec.clusterIPs[1]}')/80"`)
	})
	t.Run("get prints both ranges, and they cannot change", func(t *testing.T) {
		s.wantGetToChangeNothing(t)
		s.declare(t, "network: {podCIDR: 10.244.0.0/16}")
		defer s.declare(t, dualStack)
		s.expect(t, 2, apply, `network.podCIDR cannot change from "10.244.0.0/16,fd00:10:244::/64"`)
	})
	t.Run("IPv6 leaves with its host's address, and enters by a host port, also after a flush", func(t *testing.T) {
		url := serveSourceAddress(t, outsideV6)
		reachBothWays := func() {
			holds(t, master, `test "$(kubectl exec pong -- /bin/busybox timeout 5 /bin/busybox wget -qO- "$1")" = "$2"`, url, address)
			eventually(t, "the host port answers", func() error {
				conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, "8080"), 3*time.Second)
				if err == nil {
					conn.Close()
				}
				return err
			})
		}
		reachBothWays()
		sh(t, worker, "ip6tables -t nat -F FLANNEL-POSTRTG; ip6tables -t nat -F CNI-HOSTPORT-DNAT; nft delete table ip6 sealer")
		sh(t, worker, "ip -6 route flush dev flannel.1; ip -6 address flush dev flannel.1")
		reachBothWays()
		s.wantBothFamilies(t)
	})
	t.Run("a pod's address is dropped on the hosts' network", func(t *testing.T) {
		const forged = "fd00:10:244:0:ffff::1"
		local(t, "ip", "address", "add", forged+"/128", "dev", s.link, "nodad", "preferred_lft", "0")
		conn, err := net.DialUDP("udp6", &net.UDPAddr{IP: net.ParseIP(forged)}, &net.UDPAddr{IP: net.ParseIP(address), Port: 9})
		check(t, err)
		defer conn.Close()
		eventually(t, "the filter counts it", func() error {
			_, _ = conn.Write([]byte("from no pod")) // the counter tells
			_, err := on(t, worker, "nft list table ip6 sealer | grep 'fib saddr' | grep -v 'packets 0 '")
			return err
		})
	})
	t.Run("policies hold for both families, and spare the host and the pod probe", s.wantPoliciesOnBothFamilies)
	if thorough {
		t.Run("kube-proxy serves both in its nftables mode", func(t *testing.T) {
			s.declare(t, strings.Replace(dualStack, "{", "{proxyMode: nftables, ", 1))
			s.seed(t, apply...)
			holds(t, worker, "nft list table ip6 kube-proxy | grep default/pong")
			s.wantBothFamilies(t)
		})
		t.Run("a Node that is made anew gets other subnets, and its old ones go", func(t *testing.T) {
			old := sh(t, master, `kubectl get node "$1" -o jsonpath='{.spec.podCIDRs[1]}'; kubectl delete node "$1" >/dev/null`, worker.Name)
			sh(t, worker, "systemctl restart kubelet")
			gateway := netip.MustParsePrefix(old).Addr().Next().String()
			holds(t, master, `test -z "$(ip -6 route show "$1"; ip -6 neighbour show "$2")"`, old, gateway)
			holds(t, worker, `test -z "$(ip -6 address show to "$1")"`, old)
			startWeb(t, master, "pong", worker.Name)
			s.wantBothFamilies(t)
		})
		t.Run("a host whose IPv6 is blocked is not ready", func(t *testing.T) {
			sh(t, worker, "ip6tables -I FORWARD -j DROP")
			defer sh(t, worker, "ip6tables -D FORWARD -j DROP")
			s.awaitHostError(t, worker, "with IPv6, this host does not forward")
		})
	}
	stage(t, "both come back after a reboot, with no agent", func(t *testing.T) {
		sh(t, worker, "systemctl disable sealer-agent")
		powerCycle(t, worker)
		// A container does not read sysctl.d as it boots.
		sh(t, worker, "sysctl -p /etc/sysctl.d/99-zz-sealer-ipv6.conf")
		s.advertise(t)
		s.wantBothFamilies(t)
		sh(t, worker, "systemctl enable --now sealer-agent")
		s.awaitReady(t)
	})
	stage(t, "delete leaves nothing", func(t *testing.T) {
		s.seed(t, "delete", "--yes")
		if after := leftovers(t); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		// firewalld keeps the files of the zones that were changed.
		now := s.inventory(t)
		for _, items := range []map[string]bool{pristine, now} {
			maps.DeleteFunc(items, func(item string, _ bool) bool { return strings.Contains(item, "/etc/firewalld/zones/") })
		}
		if diff := cmp.Diff(pristine, now); diff != "" {
			t.Error(diff)
		}
	})
}

// serveSourceAddress gives the URL of a server that tells each client its address.
func serveSourceAddress(t *testing.T, ip string) string {
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	check(t, err)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, netip.MustParseAddrPort(r.RemoteAddr).Addr())
	})}
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(func() { check(t, server.Close()) })
	return "http://" + listener.Addr().String()
}
