//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// row is a line of preflight's table: its level, its check, the hosts that it names, and the start of its problem.
func row(level, check, problem string, hosts ...*lab.Host) string {
	if len(hosts) > 0 {
		problem = addresses(hosts) + ": " + problem
	}
	return level + " " + check + " " + problem
}

var (
	tableRow = regexp.MustCompile(`(?m)^(error|warning) +(\S+) +(.+)\n +next: \S`)
	// labRow is what depends on the machine that runs the lab.
	labRow = regexp.MustCompile(`^warning (fsync|resolver) `)
)

// wantRows wants a table with these rows, each with a remedy, and no others.
func wantRows(t *testing.T, table string, want ...string) {
	t.Helper()
	var unexpected []string
	for _, match := range tableRow.FindAllStringSubmatch(table, -1) {
		got := strings.Join(match[1:], " ")
		if i := slices.IndexFunc(want, func(start string) bool { return strings.HasPrefix(got, start) }); i >= 0 {
			want = slices.Delete(slices.Clone(want), i, i+1)
		} else if !labRow.MatchString(got) {
			unexpected = append(unexpected, got)
		}
	}
	if len(want)+len(unexpected) > 0 {
		t.Fatalf("missing: %q\nunexpected: %q\n%s", want, unexpected, table)
	}
}

func (s *site) wantCheck(t *testing.T, code int, rows ...string) {
	t.Helper()
	wantRows(t, s.expect(t, code, []string{"check"}).stdout, rows...)
}

// These change what one host sees of the kernel, with mounts of its own. The kernel stays as it is.
const (
	showSwap           = `printf 'Filename Type Size Used Priority\n/absent/swapfile file 1048572 0 -2\n' >/run/swaps && mount --bind /run/swaps /proc/swaps`
	hideModules        = `mount -t tmpfs none /sys/module && mount -t tmpfs none /proc/sys/net/bridge`
	hidePidsController = `if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  echo cpuset cpu io memory >/run/controllers && mount --bind /run/controllers /sys/fs/cgroup/cgroup.controllers
else
  mount -o remount,rw /sys/fs/cgroup && umount --lazy /sys/fs/cgroup/pids && rmdir /sys/fs/cgroup/pids
fi`
)

// These are what a host's own rules do with forwarded traffic, in each of the two languages.
const (
	rejectForwarded = `iptables -A FORWARD -j REJECT --reject-with icmp-host-prohibited`
	dropForwarded   = `nft 'table inet filter { chain forward { type filter hook forward priority 0; policy drop; ct state established,related accept; }; }'`
)

// armOnlyImage gives the site a store of its own, until the test ends, and names an image in it that lacks amd64.
func (s *site) armOnlyImage(t *testing.T) string {
	t.Helper()
	store := s.ownStore(t)
	both := imagetest.New(t, store, 1)
	img, err := store.Assemble(image.Contents{
		Versions:   both.Versions,
		Files:      map[string][]image.File{"arm64": both.Files("arm64")},
		Containers: map[string][]image.Container{"arm64": both.Containers("arm64", plan.Master)},
	})
	check(t, err)
	check(t, store.Tag("arm-only:v1", img.Digest))
	return "arm-only:v1"
}

// TestCheck provokes what can be provoked inside a host's namespaces. The clock and
// the disk's speed belong to the shared kernel, and are left to unit tests.
func TestCheck(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "check", 1, 2)
	master, one, two := s.masters[0], s.workers[0], s.workers[1]
	pristine := s.inventory(t)

	stage(t, "healthy hosts pass, with or without the image, and for two seeds at once", func(t *testing.T) {
		s.declare(t)
		s.wantCheck(t, 0)
		s.declare(t, "image: example.invalid/absent:v1")
		var results [2]result
		var seeds sync.WaitGroup
		for i := range results {
			seeds.Go(func() { results[i] = s.try(t, "check") })
		}
		seeds.Wait()
		for _, r := range results {
			if r.code != 0 || !strings.Contains(r.stdout, "passes preflight on 3 host(s)") {
				t.Fatalf("%+v", r)
			}
			wantRows(t, r.stdout, row("warning", "image", "example.invalid/absent:v1 is not in the local store"))
		}
		s.wantInventory(t, pristine)
	})

	stage(t, "a failed login and a wrong architecture are rows among the others", func(t *testing.T) {
		off := &lab.Host{IP: two.IP.Next()}
		sh(t, master, `printf '#!/bin/sh\nexec linux32 /usr/bin/uname "$@"\n' >/usr/local/bin/uname && chmod +x /usr/local/bin/uname`)
		defer sh(t, master, "rm /usr/local/bin/uname")
		s.declare(t, "image: "+s.armOnlyImage(t), "nodes: {ipList: ["+addresses([]*lab.Host{one, two, off})+"]}",
			fmt.Sprintf("hostOverrides: [{address: %s, ssh: {passwd: wrong}}, {address: %s, internalAddress: %s}]", one.IP, two.IP, off.IP.Next()))
		s.wantCheck(t, 1,
			row("error", "login", `runs "Linux i686"`, master),
			row("error", "architecture", "the host is amd64, and the image has only arm64", two),
			row("error", "login", "SSH login as "+lab.User+" was refused", one),
			row("error", "login", "unreachable over SSH", off),
			row("error", "address", "none of the host's IPv4 addresses", two))
	})

	stage(t, "what a host's past has left is named", func(t *testing.T) {
		s.declare(t, "image: example.invalid/absent:v1", "addons: {ingress: {enabled: true}}")
		const site = "systemd-run --quiet --unit site --socket-property ListenStream=0.0.0.0:80 true"
		sh(t, master, rejectForwarded+"\n"+site+"\nsystemctl mask --quiet containerd.service")
		defer sh(t, master, "iptables -F FORWARD; systemctl stop site.socket; systemctl unmask --quiet containerd.service")
		sh(t, one, dropForwarded+"\n"+site+"\nmount -t tmpfs -o noexec none /opt; ln -s /absent /var/lib/containerd")
		defer sh(t, one, "nft delete table inet filter; systemctl stop site.socket; umount /opt; rm /var/lib/containerd")
		sh(t, two, `ip link add flannel.1 type vxlan id 1 dstport 8472 dev eth0 && ip link set flannel.1 up
iptables -t nat -N KUBE-SERVICES && iptables -t nat -A KUBE-SERVICES -j RETURN
mkdir -p /opt/cni/bin && printf '#!/bin/sh\necho %s\n' "'$1'" >/opt/cni/bin/bridge && chmod +x /opt/cni/bin/bridge`, `{"cniVersion":"0.4.0","supportedVersions":["0.4.0"]}`)
		defer sh(t, two, "ip link del flannel.1; iptables -t nat -F; iptables -t nat -X; rm -r /opt/cni")
		s.wantCheck(t, 1,
			row("warning", "image", "example.invalid/absent:v1 is not in the local store"),
			row("error", "forwarding", "the rule `-A FORWARD -j REJECT", master),
			row("error", "runtime", "containerd.service is masked", master),
			row("error", "forwarding", "the drop policy of the nftables chain inet filter forward", one),
			row("error", "ports", "TCP port 80 is in use", one),
			row("error", "noexec", "/opt/cni/bin is on a file system that is mounted noexec", one),
			row("error", "disk", "/var/lib/containerd cannot be examined", one),
			row("error", "runtime", "parts of another container runtime are in the way: /var/lib/containerd", one),
			row("error", "leftovers", "the VXLAN link flannel.1 has UDP port 8472", two),
			row("error", "leftovers", "iptables-save shows packet rules of another Kubernetes", two),
			row("error", "network", "the CNI plugin /opt/cni/bin/bridge is too old", two))
	})

	stage(t, "all faults of all hosts are in one table, for apply too", func(t *testing.T) {
		s.declare(t, "dataRoot: /var/data")
		sh(t, master, `
mkdir -p /var/data/etcd/member && touch /var/data/etcd/member/db
ip route add blackhole 10.96.1.0/24
mv /usr/sbin/iptables-save /usr/sbin/iptables-save.away
nft add table ip test && nft add chain ip test in '{ type filter hook input priority 0; }'
nft add rule ip test in ip saddr "$1" tcp dport '{ 6443, 7443 }' drop
nft add rule ip test in udp dport 8472 drop`, one.IP.String())
		sh(t, one, `
hostname CHECK-3 && echo '127.0.1.1 CHECK-3' >>/etc/hosts
echo "$1" >/etc/machine-id
ip address add 100.64.0.53/32 dev lo && echo 'nameserver 100.64.0.53' >/etc/resolv.conf
mkdir /var/data && mount -t tmpfs none /var/data
systemd-run --quiet --unit squatter --socket-property ListenStream=0.0.0.0:10250 true`, sh(t, master, "cat /etc/machine-id"))
		sh(t, two, `
touch /usr/local/bin/runc
mkdir -p /etc/cni/net.d && touch /etc/cni/net.d/00-other.conf
mkdir /var/data && mount -t ramfs none /var/data
nft add table ip test && nft add chain ip test in '{ type filter hook input priority 0; }'
nft add rule ip test in ip saddr "$1" tcp dport 7445 reject with tcp reset
nft add chain ip test nat '{ type nat hook prerouting priority -100; }'
nft add rule ip test nat tcp dport 10250 redirect to 22`, one.IP.String())
		sh(t, master, hideModules)
		sh(t, one, showSwap+"\n"+hideModules+"\n"+hidePidsController+"\nrm /run/systemd/container; mv /run/systemd/system /run/systemd/away")
		sh(t, two, "for peer in 1 2 3; do ip route add 100.100.0.$peer dev eth0 table 52; done")
		faulty := s.inventory(t)
		rows := []string{
			row("error", "cluster", "another Kubernetes is or was installed: /var/data/etcd", master),
			row("error", "routes", "the host has a route to 10.96.1.0/24", master),
			row("error", "tools", "iptables-save is not installed", master),
			row("error", "kernel", "the module overlay is not loaded", master),
			row("error", "kernel", "the module br_netfilter is not loaded", master),
			row("error", "kernel", "the module overlay cannot be loaded", one),
			row("error", "kernel", "the module br_netfilter cannot be loaded", one),
			row("error", "cgroups", "the cgroup controller pids is missing", one),
			row("warning", "swap", "swap is on", one),
			row("error", "systemd", "systemd is not running", one),
			row("error", "routes", "the host has a route to 100.64.0.53/32", one),
			row("error", "routes", "the host has routes to 100.100.0.1/32 and 2 more inside podCIDR", two),
			row("error", "machine-id", "these have the same machine ID", master, one),
			row("warning", "name", `the host name "CHECK-3" has upper case`, one),
			row("error", "name", "these have the same node name check-3", one, two),
			row("error", "resolver", "the name server 100.64.0.53 is inside podCIDR", one),
			row("error", "disk", "/var/data is on overlayfs, tmpfs or NFS", one),
			row("error", "ports", "TCP port 10250 is in use", one),
			row("error", "runtime", "parts of another container runtime are in the way: /usr/local/bin/runc", two),
			row("error", "network", "/etc/cni/net.d/00-other.conf would be used", two),
			row("error", "disk", "/var/data has 0 MiB free", two),
			row("error", "paths", fmt.Sprintf("cannot reach %s on 6443/tcp, 7443/tcp, 8472/udp: no answer", master.IP), one),
			row("error", "paths", fmt.Sprintf("cannot reach %s on 8472/udp: no answer", master.IP), two),
			row("error", "paths", fmt.Sprintf("cannot reach %s on 7445/tcp: refused", two.IP), one),
			row("error", "paths", fmt.Sprintf("cannot reach %s on 10250/tcp: something else answers", two.IP), master),
		}
		s.wantCheck(t, 1, rows...)
		wantRows(t, s.expect(t, 1, apply, "preflight failed, and no host was changed").stderr, rows...)
		s.wantInventory(t, faulty)
	})
}
