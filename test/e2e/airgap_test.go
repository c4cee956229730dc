//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/sealer-seed/sealer/test/lab"
)

// outside is reserved for documentation, and the lab has no route to it.
const outside = "192.0.2.1"

// startNameServer puts every name outside.
func startNameServer(t *testing.T, address string) {
	conn, err := net.ListenPacket("udp", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	server := &dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		if q := query.Question[0]; q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(outside)}}
		}
		_ = w.WriteMsg(reply) // the asker may have gone
	})}
	go func() { _ = server.ActivateAndServe() }()
}

// watchTheGap lists the flows that the site sends to any address but its own. Its hosts get a name
// server that puts every name outside, so an attempt to reach one by name is listed too.
func (s *site) watchTheGap(t *testing.T) (escaped func() []string) {
	t.Helper()
	bridge, gateway := s.bridge(t)
	startNameServer(t, gateway+":53")
	for _, h := range s.hosts() {
		sh(t, h, `echo "nameserver $1" >/etc/resolv.conf`, gateway)
	}
	labRule(
		t,
		"gap",
		"prerouting",
		fmt.Sprintf(
			"iifname %q ip daddr != %s meter left { ip saddr . ip daddr . ip protocol counter }",
			bridge,
			netip.PrefixFrom(s.masters[0].IP, 24).Masked(),
		),
	)
	return func() []string {
		return regexp.MustCompile(`\S+ \. \S+ \. \S+ counter packets \d+`).FindAllString(local(t, "nft", "list meter ip gap left"), -1)
	}
}

const hostPortPod = `{"spec":{"nodeName":"NODE","containers":[{"name":"port","image":"busybox:lab","ports":[{"containerPort":80,"hostPort":8080}],
"command":["/bin/busybox","httpd","-f","-p","80"]}]}}`

func startHostPort(t *testing.T, master, node *lab.Host) {
	t.Helper()
	sh(t, master, `kubectl run port --image busybox:lab --overrides "$1"`, strings.Replace(hostPortPod, "NODE", node.Name, 1))
}

// wantHostPortHeals has flush take the rules of that pod's port away while its host's agent is stopped.
func wantHostPortHeals(t *testing.T, master, node, client *lab.Host, flush func()) {
	t.Helper()
	const (
		reach = `timeout 3 bash -c ': </dev/tcp/$0/8080' "$1"`
		show  = "kubectl wait --for condition=Ready pod/port >/dev/null; kubectl get pod port -o jsonpath={.status.containerStatuses[0].containerID}"
	)
	holds(t, client, reach, node.IP.String())
	container := sh(t, master, show)
	sh(t, node, "systemctl stop sealer-agent")
	flush()
	holds(t, client, reach, node.IP.String())
	// So the flush did take them.
	sh(t, node, `journalctl -u sealer-node | grep -q "host ports are written again"; systemctl start sealer-agent`)
	wantOutput(t, master, show, container)
}

// inNetworkOf runs a program of the laptop's in a host's network namespace.
func inNetworkOf(t *testing.T, h *lab.Host, argv ...string) string {
	t.Helper()
	pid := docker(t, "inspect", "--format", "{{.State.Pid}}", h.Name)
	return local(t, append([]string{"nsenter", "--net", "--target", pid}, argv...)...)
}

// TestAirGap carries the seed and one archive to a master, and installs from there, on hosts with no packet tools.
func TestAirGap(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "gap", 1, 1)
	master, worker := s.masters[0], s.workers[0]
	for _, h := range s.hosts() {
		sh(t, h, "dpkg --purge iptables nftables conntrack 2>&1")
		wantOutput(t, h, "for tool in iptables nft conntrack containerd runc; do command -v $tool || true; done", "")
	}
	escaped := s.watchTheGap(t)
	carried := s.saveWithOwnImages(t, "cluster.tar")
	s.declare(t, "image: cluster.tar")
	for _, path := range []string{seedBinary, filepath.Join(s.dir, "cluster.tar"), filepath.Join(s.dir, "Clusterfile")} {
		carry(t, path, master, "/home/"+filepath.Base(path))
	}
	seedOnMaster := func(args ...string) (string, error) {
		const script = `cd /home; IFS= read -r LAB_PASSWORD; export LAB_PASSWORD HOME=/home/seed; mkdir -p $HOME; exec ./sealer-seed "$@" 2>&1`
		return master.Exec(t.Context(), strings.NewReader(lab.Password+"\n"), append([]string{"sh", "-ec", script, "sh"}, args...)...)
	}
	pristine := s.inventory(t)

	stage(t, "a damaged archive is refused by digest", func(t *testing.T) {
		sh(t, master, "cd /home; cp cluster.tar sound.tar; printf rot | dd of=cluster.tar bs=1 seek=1000000 conv=notrunc 2>&1")
		if _, err := seedOnMaster(apply...); err == nil || !strings.Contains(err.Error(), "does not match its digest; the archive is damaged") {
			t.Fatalf("got %v", err)
		}
		sh(t, master, "mv /home/sound.tar /home/cluster.tar")
		s.wantInventory(t, pristine)
	})
	stage(t, "the cluster installs, and no packet tries to leave", func(t *testing.T) {
		output, err := seedOnMaster(apply...)
		check(t, err)
		t.Log(output)
		wantPodsTalk(t, master, master.Name, worker.Name)
		startHostPort(t, master, worker)
		// Nothing answers at these addresses of the cluster's own.
		sh(t, worker, `for ip in 10.96.3.200 100.64.200.1; do timeout 1 bash -c ': </dev/tcp/$0/80' $ip || true; done`)
		if flows := escaped(); len(flows) > 0 {
			t.Fatalf("packets tried to leave: %q", flows)
		}
	})
	stage(t, "pods get the images that were pinned by index, saved, or in the engine", func(t *testing.T) {
		for origin, reference := range carried {
			wantPodFrom(t, master, worker, origin, reference)
		}
		if flows := escaped(); len(flows) > 0 {
			t.Fatalf("packets tried to leave: %q", flows)
		}
	})
	stage(t, "what containerd exports can be built in, and keeps its index", func(t *testing.T) {
		pinned := strings.Replace(carried["index"], ":1@", "@", 1)
		sh(t, worker, `ctr -n k8s.io images export /home/exported.tar "$1"`, pinned)
		docker(t, "cp", worker.Name+":/home/exported.tar", s.dir)
		s.seed(t, "build", "product", "-t", "gap:2", "--extra-image", "oci-archive:exported.tar")
		defer s.seed(t, "rmi", "gap:2")
		s.expect(t, 0, []string{"inspect", "gap:2"}, "index: "+pinned)
	})
	stage(t, "a pod that does try is counted", func(t *testing.T) {
		sh(t, master, "kubectl exec pong -- /bin/busybox timeout 3 /bin/busybox wget -qO- http://registry.example.com./ 2>&1 || true")
		if len(escaped()) == 0 {
			t.Fatal("no packet was counted")
		}
	})
	stage(t, "a host port and the pod network outlive a flush of nftables", func(t *testing.T) {
		wantHostPortHeals(t, master, worker, master, func() { inNetworkOf(t, worker, "nft", "flush", "ruleset") })
		wantPodReaches(t, master, "pong", "ping")
	})
	stage(t, "delete takes the lent iptables away", func(t *testing.T) {
		_, err := seedOnMaster("delete", "--yes")
		check(t, err)
		s.wantInventory(t, pristine)
		for _, h := range s.hosts() {
			if rules := inNetworkOf(t, h, "iptables-nft-save"); strings.Contains(rules, "KUBE-") || strings.Contains(rules, "FLANNEL-") {
				t.Errorf("%s keeps:\n%s", h.Name, rules)
			}
		}
	})
}
