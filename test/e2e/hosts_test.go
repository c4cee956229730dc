//go:build e2e && chaos

package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// hardened is a host after a CIS benchmark, with the kubelet's directory on another disk.
const hardened = `mkdir -p /var/alt/kubelet && ln -s /var/alt/kubelet /var/lib/kubelet
mount -o remount,bind,noexec /var
: >/etc/hosts; echo 'umask 077' >>/root/.bashrc; echo 'Defaults umask=0077' >/etc/sudoers.d/umask
echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_all`

// slowWriter needs seven seconds to write its data once it is told to stop.
const slowWriter = `
apiVersion: v1
kind: Pod
metadata: {name: writer}
spec:
  nodeName: %s
  volumes: [{name: data, hostPath: {path: /home/data, type: DirectoryOrCreate}}]
  containers:
  - name: writer
    image: busybox:lab
    command: [/bin/busybox, sh, -c, "trap '/bin/busybox sleep 7; echo flushed >/data/file; exit' TERM; /bin/busybox sleep 9999 & wait"]
    volumeMounts: [{name: data, mountPath: /data}]
`

var acceptCommand = regexp.MustCompile("`((?:iptables -I|nft insert) [^`]+)`")

// wantNoErrorBut fails if a host other than the broken one has an error.
func (s *site) wantNoErrorBut(t *testing.T, broken *lab.Host) {
	t.Helper()
	for _, h := range s.status(t).Hosts {
		if h.Address != broken.IP.String() && h.Error != "" {
			t.Errorf("%s is blamed: %s", h.Address, h.Error)
		}
	}
}

// TestChaosHostsAsFound installs on hosts with packet filters and hardening of their own, and then disturbs their networks and power.
func TestChaosHostsAsFound(t *testing.T) {
	s := newSite(t, "found", 3, 0)
	one, two, three := s.masters[0], s.masters[1], s.masters[2]
	s.declare(t)

	stage(t, "check's remedies for a filter of forwarded traffic work", func(t *testing.T) {
		sh(t, one, rejectForwarded)
		sh(t, two, dropForwarded)
		sh(t, three, hardened)
		remedies := acceptCommand.FindAllStringSubmatch(s.expect(t, 1, []string{"check"}).stdout, -1)
		if len(remedies) != 2 {
			t.Fatalf("the remedies are %q", remedies)
		}
		sh(t, one, remedies[0][1])
		sh(t, two, remedies[1][1])
		s.seed(t, apply...)
		wantPodsTalk(t, one, one.Name, two.Name)
	})
	t.Run("strangers are kept out of the pod network", func(t *testing.T) {
		const dropped = `nft list table ip sealer | grep "$1" | grep -v 'packets 0 '`
		wantOutput(t, one, `nft list table ip sealer | grep -c 'packets 0 '`, "3")
		laptop, err := net.Dial("udp", netip.AddrPortFrom(one.IP, plan.VXLANPort).String())
		check(t, err)
		defer laptop.Close()
		_, err = laptop.Write([]byte("from no Node"))
		check(t, err)
		holds(t, one, dropped, "saddr != @nodes")
		sh(t, two, `nft 'table ip other { chain out { type nat hook postrouting priority 0; udp dport 9 snat to 100.64.200.1; }; }'
bash -c "echo >/dev/udp/$1/9"; nft delete table ip other`, one.IP.String())
		holds(t, one, dropped, "fib saddr")
	})
	stage(t, "a rule that comes later is named, on its host only", func(t *testing.T) {
		sh(t, three, "iptables -I FORWARD -j DROP")
		s.awaitHostError(t, three, "the rule `-A FORWARD -j DROP`")
		s.wantNoErrorBut(t, three)
		sh(t, three, "iptables -D FORWARD -j DROP")
		s.awaitReady(t)
	})
	stage(t, "routes come back after a restart of the network, and blocked VXLAN is reported", func(t *testing.T) {
		sh(t, three, `nft 'table ip mine { chain in { type filter hook input priority 0; udp dport 8472 drop; }; }'`)
		sh(t, one, "ip link set flannel.1 down; ip link set flannel.1 up")
		sh(t, two, "ip link del flannel.1; nft delete table ip sealer")
		for _, h := range []*lab.Host{one, two} {
			holds(t, h, `test "$(ip route show dev flannel.1 | wc -l)" = 4; nft list table ip sealer`)
		}
		wantPodReaches(t, one, "ping", "pong")
		s.awaitHostError(t, three, "get no answer over the pod network")
		s.wantNoErrorBut(t, three)
		sh(t, three, "nft delete table ip mine")
		s.awaitReady(t)
	})
	stage(t, "two masters start their etcd after a power cut", func(t *testing.T) {
		powerCycle(t, two, three)
		began := time.Now()
		for _, h := range []*lab.Host{two, three} {
			holds(t, h, "pgrep -x etcd")
		}
		took := time.Since(began).Round(time.Second)
		t.Log("etcd runs after", took)
		if took > 90*time.Second {
			t.Error("that is too long")
		}
		holds(t, one, "kubectl --request-timeout 5s annotate namespace default --overwrite back=yes")
		t.Log("the API takes writes after", time.Since(began).Round(time.Second))
		s.awaitReady(t)
		wantPodReaches(t, one, "ping", "pong")
	})
	stage(t, "delete lets a pod finish its writes, and spares what is not ours", func(t *testing.T) {
		holds(t, one, `echo "$1" | kubectl apply -f - && kubectl wait --for condition=Ready pod/writer`, fmt.Sprintf(slowWriter, one.Name))
		sh(t, two, "mount -t tmpfs share /var/log/containers && echo theirs >/var/log/containers/file")
		s.seed(t, "delete", "--yes")
		wantOutput(
			t,
			one,
			"cat /home/data/file; nft list tables | grep sealer || true; ls /var/lib | grep -E 'kubelet|etcd|sealer' || true",
			"flushed",
		)
		wantOutput(t, two, "cat /var/log/containers/file", "theirs")
		wantOutput(t, three, "readlink /var/lib/kubelet; ls -A /var/alt/kubelet", "/var/alt/kubelet")
	})
}
