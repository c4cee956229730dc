//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/test/lab"
)

// pam_systemd comes with firewalld, and would put each login in the inventory.
// ufw's own sysctl file is left out, as the kernel is shared.
const (
	installPackages = `apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io $1 >/dev/null
sed -i /pam_systemd/d /etc/pam.d/common-session`
	startFirewalld = `systemctl start firewalld
firewall-cmd -q --add-port=7440-7443/tcp
firewall-cmd -q --permanent --add-port=7440-7443/tcp --add-port=8472/udp`
	startUFW = `sed -i 's/^IPT_SYSCTL=.*/IPT_SYSCTL=/' /etc/default/ufw
ufw allow 22/tcp && ufw allow from 100.64.0.0/10 comment theirs && ufw --force enable`
	showFirewalld = `firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones`
	// ufw shows its policy for routed packets only once IP forwarding is on, which it stays after delete.
	showUFW = `ufw status verbose | sed 's/[a-z]* (routed)//'; grep ^DEFAULT_FORWARD /etc/default/ufw; ufw show added`
)

// TestFirewalls installs a cluster through the real firewalld and ufw, each with rules of the operator's that overlap ours.
func TestFirewalls(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "walls", 1, 1)
	master, worker := s.masters[0], s.workers[0]
	var installs errgroup.Group
	install := func(h *lab.Host, name, start string) {
		installs.Go(func() error {
			_, err := on(t, h, installPackages+"\n"+start, name)
			return err
		})
	}
	install(master, "firewalld", startFirewalld)
	install(worker, "ufw", startUFW)
	check(t, installs.Wait())
	rules := func(t *testing.T) string { return sh(t, master, showFirewalld) + "\n" + sh(t, worker, showUFW) }
	before, pristine := rules(t), s.inventory(t)
	notices := []string{row("warning", "firewall", "firewalld is active", master), row("warning", "firewall", "ufw is active", worker)}

	stage(t, "closed ports that apply will open are no error", func(t *testing.T) {
		s.declare(t)
		s.wantCheck(t, 0, notices...)
		s.wantInventory(t, pristine)
		if connects(t, worker, master, 7445) != "blocked" || connects(t, master, worker, 7443) != "blocked" {
			t.Fatal("a firewall lets a port through before it was opened")
		}
	})
	stage(t, "the agents talk through both", func(t *testing.T) {
		s.expect(t, 0, staging, "has its image on every host")
		for _, path := range []struct {
			from, to *lab.Host
			port     int
			want     string
		}{
			{worker, master, 7445, "open"}, {worker, master, 6443, "unused"}, {worker, master, 10257, "blocked"},
			{master, worker, 7443, "open"}, {master, worker, 10250, "unused"}, {master, worker, 6443, "blocked"},
		} {
			if got := connects(t, path.from, path.to, path.port); got != path.want {
				t.Errorf("port %d of %s is %s, want %s", path.port, path.to.Name, got, path.want)
			}
		}
		wantOutput(
			t,
			master,
			"firewall-cmd --permanent --zone=public --query-port=7444/tcp; firewall-cmd --permanent --get-zone-of-source=100.64.0.0/10",
			"yes\ntrusted",
		)
		s.wantCheck(t, 0, notices...)
	})
	stage(t, "another cluster's host is a row", func(t *testing.T) {
		stranger := newLaptop(t, "stranger")
		stranger.masters = s.workers
		stranger.declare(t)
		stranger.wantCheck(t, 1, row("error", "cluster", "the host belongs to the cluster walls", worker))
	})
	stage(t, "a new pod range replaces the old", func(t *testing.T) {
		s.declare(t, "network: {podCIDR: 10.200.0.0/16}")
		s.seed(t, staging...)
		wantOutput(t, master, "firewall-cmd --zone=trusted --list-sources", "10.200.0.0/16")
		wantOutput(t, worker, "ufw show added | grep /1[06]", `ufw allow from 100.64.0.0/10 comment 'theirs'
ufw allow from 10.200.0.0/16 comment 'sealer'
ufw route allow from 10.200.0.0/16 comment 'sealer'
ufw route allow to 10.200.0.0/16 comment 'sealer'`)
	})
	stage(t, "pods talk through both, and a host port outlives a reload", func(t *testing.T) {
		s.seed(t, apply...)
		startHostPort(t, master, master)
		wantPodsTalk(t, master, master.Name, worker.Name)
		wantHostPortHeals(t, master, master, worker, func() { sh(t, master, "firewall-cmd --reload") })
		wantPodReaches(t, master, "ping", "pong")
	})
	wantRulesAsBefore := func(t *testing.T) {
		t.Helper()
		if after := rules(t); after != before {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	}
	stage(t, "delete removes our rules and no others, though some are gone", func(t *testing.T) {
		sh(t, master, "firewall-cmd --zone=trusted --remove-source=10.200.0.0/16; firewall-cmd --remove-port=6443/tcp")
		sh(t, worker, "ufw delete allow from 10.200.0.0/16")
		s.seed(t, "delete", "--yes")
		wantRulesAsBefore(t)
	})
	stage(t, "and also from firewalls that are off", func(t *testing.T) {
		sh(t, master, "firewall-cmd --add-port=8472/udp")
		before = rules(t)
		s.seed(t, staging...)
		sh(t, master, "systemctl stop firewalld")
		sh(t, worker, "ufw disable")
		s.seed(t, "delete", "--yes")
		sh(t, master, "systemctl start firewalld")
		sh(t, worker, "ufw --force enable")
		wantRulesAsBefore(t)
	})
}

// connects tells a port that is open from one that is let through but unused, and from one that is blocked.
func connects(t *testing.T, from, to *lab.Host, port int) string {
	t.Helper()
	output, _ := on(t, from, `timeout 1 bash -c ": </dev/tcp/$1/$2 && echo connected" 2>&1 || true`, to.IP.String(), fmt.Sprint(port))
	switch {
	case output == "connected":
		return "open"
	case strings.Contains(output, "Connection refused"):
		return "unused"
	}
	return "blocked"
}
