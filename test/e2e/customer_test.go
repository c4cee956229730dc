//go:build e2e

package e2e

import (
	"context"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/test/lab"
)

// likeACustomers runs the real systemd-resolved behind its stub, and gives the host an upper-case name. Docker mounts both files.
const likeACustomers = `umount /etc/resolv.conf /etc/hostname
` + installPackages + `
echo "DNS=$2" >>/etc/systemd/resolved.conf && ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
systemctl restart systemd-resolved && systemctl start firewalld
tr a-z A-Z </proc/sys/kernel/hostname >/etc/hostname && hostname -F /etc/hostname`

// These are in the Clusterfile, and must be in no log and no report.
const (
	scriptSecret   = "sc <ript> s3cret"
	registrySecret = "reg-s3cret"
)

const talkativePlugin = `---
apiVersion: sealer.io/v1
kind: Plugin
metadata: {name: talk}
spec:
  type: SHELL
  action: PreInit
  data: |
    printf 'said <b>%s</b> \033]0;title\007\n' "$TOKEN"
`

// TestCustomer installs on hosts that are in use already, and then asks of the cluster all that an operator would.
func TestCustomer(t *testing.T) {
	runAs(t, &smallCluster)
	backNetwork, err := lab.EnsureNetwork(t.Context(), "customer-back", netip.Prefix{})
	check(t, err)
	t.Cleanup(func() { check(t, lab.RemoveHosts(context.Background(), "customer-back")) })
	s := newSite(t, "customer", 1, 1, "/data")
	master, worker := s.masters[0], s.workers[0]
	var installs errgroup.Group
	for _, h := range s.hosts() {
		check(t, h.Attach(t.Context(), "customer-back"))
		installs.Go(func() error {
			_, err := on(t, h, likeACustomers, "firewalld systemd-resolved", backNetwork.Addr().Next().String())
			return err
		})
	}
	check(t, installs.Wait())
	for _, h := range s.hosts() {
		installTheirContainerd(t, h, "")
	}
	s.declare(t, "dataRoot: /data", "network: {nodeCIDR: "+backNetwork.String()+"}", "env: [TOKEN="+scriptSecret+"]",
		"registries: [{host: registry.example.com, username: u, password: "+registrySecret+"}]", "backup: {interval: 1m}")
	s.addDocuments(t, talkativePlugin)

	stage(t, "Ctrl-C leaves the agents at work, and says how to watch", func(t *testing.T) {
		running := s.applyUntil(t, "barrier api: waits for 1 master(s) to serve the API")
		check(t, running.Process.Signal(os.Interrupt))
		if code, printed := running.end(); code != 1 || !strings.Contains(printed, "the agents carry on") ||
			!strings.Contains(printed, "status --watch") {
			t.Fatalf("exit %d:\n%s", code, printed)
		}
		s.expect(t, 0, apply, "is ready", "leader: "+master.IP.String())
	})
	stage(t, "the cluster fits the hosts", func(t *testing.T) {
		for _, node := range wantReadyNodes(t, s.client(t, ""), 2) {
			if ip := node.Status.Addresses[0].Address; !backNetwork.Contains(netip.MustParseAddr(ip)) {
				t.Errorf("%s is at %s", node.Name, ip)
			}
		}
		wantPodsTalk(t, master, master.Name, worker.Name)
		wantOutput(
			t,
			master,
			"hostname; firewall-cmd --state; grep ^nameserver /etc/resolv.conf; findmnt -no TARGET -T /data/etcd/member; ls /usr/local/bin | xargs",
			"CUSTOMER-1\nrunning\nnameserver 127.0.0.53\n/data\nkubeadm kubectl kubelet sealer-agent",
		)
		wantOutput(
			t,
			master,
			"grep -h ^nameserver /var/lib/containerd/io.containerd.grpc.v1.cri/sandboxes/*/resolv.conf | grep -c 127.0.0.53 || true",
			"0",
		)
	})
	t.Run("a terminal gets a live view", s.watchesInATerminal)
	t.Run("a repair is in the log as it happens, and in the history", s.explainsARepair)
	t.Run("logs give a step's output", s.showsStepOutput)
	t.Run("a pipeline reads plans and the status", s.answersAPipeline)
	t.Run("the tunnel needs only SSH", s.tunnels)
	t.Run("Prometheus can scrape", s.offersMetrics)
	t.Run("the report holds no secret, even with the agents down", s.reports)
}
