//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// inventoryScript leaves out only what logging in, logging and systemd itself write, and the kernel's threads, which have no memory.
// A virtual machine's keyboard may get another number at each boot.
// The units that it names run once and then count as active: at a first boot, or when another unit wants the network.
const inventoryScript = `
find / /var /run /tmp -xdev \( -path /run/systemd -o -path /run/log -o -path /var/log/journal -o -path /run/sudo -o -path /var/lib/sudo \
  -o -path /run/user -o -path /run/motd.dynamic -o -name 'systemd-private-*' -o -path /run/xtables.lock -o -path /run/mount -o -path /run/netns -o -path /home \
  -o -path '/run/udev/*:input*' \) -prune -o -printf 'file %p\n'
find /etc /usr/local -type f -exec cksum {} + | sed 's/^/content /'
systemctl list-units --all --plain --no-legend --type service,slice,scope |
  awk '$2 == "loaded" && $3 != "inactive" && $1 !~ /^(ldconfig|sshd-keygen|systemd-(journal-catalog-update|sysusers|update-done|networkd-wait-online))\.service$/ { print "unit", $1 }'
awk '$2 != "/run/netns" { print "mount", $2 }' /proc/mounts
ip -o link | awk -F '[ @]' '{ print "link", $2 }'
ip route | sed 's/^/route /'
nft list ruleset 2>/dev/null | grep -iE 'kube|flannel|cni|sealer-policy' | sed 's/^/rule /'
[ ! -e /proc/net/ip_vs ] || awk '$1 ~ /^(TCP|UDP|SCTP)$/ { print "virtual server", $1, $2 }' /proc/net/ip_vs
ipset list -name 2>/dev/null | sed 's/^/ipset /'
ps -eo vsz=,comm= | sed -n 's/^ *[1-9][0-9]* //p' | grep -vE '^(sh|ps|grep|sed|sshd|sshd-session|sudo|bash|\(udev-worker\))$' | sed 's/^/process /'`

// inventory lists the files, units, mounts, links, routes, rules, IPVS servers, ipsets and processes of the site's hosts.
func (s *site) inventory(t *testing.T) map[string]bool {
	t.Helper()
	all := map[string]bool{}
	for _, h := range s.hosts() {
		for line := range strings.Lines(sh(t, h, inventoryScript)) {
			all[h.Name+": "+strings.TrimSpace(line)] = true
		}
	}
	return all
}

func (s *site) wantInventory(t *testing.T, want map[string]bool) {
	t.Helper()
	got := s.inventory(t)
	var differences []string
	for item := range got {
		if !want[item] {
			differences = append(differences, "+ "+item)
		}
	}
	for item := range want {
		if !got[item] {
			differences = append(differences, "- "+item)
		}
	}
	slices.Sort(differences)
	if len(differences) > 0 {
		t.Fatalf("%d things differ on the hosts:\n%s", len(differences), strings.Join(differences[:min(len(differences), 60)], "\n"))
	}
}

// incarnations identifies the running services and containers, so that any restart shows.
func (s *site) incarnations(t *testing.T) string {
	t.Helper()
	var all strings.Builder
	for _, h := range s.hosts() {
		fmt.Fprintln(
			&all,
			h.Name,
			sh(t, h, `systemctl show -p InvocationID sealer-agent sealer-node containerd kubelet; ctr -n k8s.io tasks list | sort`),
		)
	}
	return all.String()
}
