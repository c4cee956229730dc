//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

const (
	metalNetwork = "network: {podCIDR: 10.200.0.0/16, svcCIDR: 10.201.0.0/22, mtu: 1400}"
	metalSANs    = "certSANS: [api.example.com, 192.0.2.7]"
)

// TestBareMetal follows three masters and three workers through two installs, with a login that is not root.
func TestBareMetal(t *testing.T) {
	runAs(t, &largeCluster)
	s := newSite(t, "metal", 3, 3)
	pristine := s.inventory(t)
	overrides := fmt.Sprintf(
		`hostOverrides: [{address: %s, nodeName: db1, labels: {disk: ssd, v: 1.10}, taints: ["db=true:NoSchedule"]}]`,
		s.workers[2].IP,
	)
	processLists := watchProcessLists(t)

	stage(t, "mistakes leave the hosts as they were", func(t *testing.T) {
		s.refusals(t)
		s.declare(t)
		s.expect(t, 0, []string{"plan"}, "create the cluster metal", s.workers[0].IP.String()+" (node metal-4): place the agent")
		s.expect(t, 1, []string{"status"}, "none of the Clusterfile's hosts belongs to a cluster")
		s.wantInventory(t, pristine)
	})
	s.declare(t, metalNetwork, metalSANs, overrides)
	stage(t, "a killed apply resumes and sends no chunk twice", s.resumesUpload)
	stage(t, "the cluster is as declared", s.isAsDeclared)
	stage(t, "an unchanged apply restarts nothing, from any laptop", func(t *testing.T) {
		before, generation := s.incarnations(t), s.status(t).Generation
		other := newLaptop(t, s.name)
		other.masters, other.workers, other.env = s.masters, s.workers, append(other.env, "SEALER_HOME="+t.TempDir())
		other.declare(t, metalNetwork, metalSANs, overrides)
		for _, laptop := range []*site{s, other} {
			laptop.expect(t, 0, []string{"plan"}, "No changes.")
			t.Log(laptop.expect(t, 0, apply, "unchanged").stdout)
		}
		if after := s.incarnations(t); after != before || s.status(t).Generation != generation {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	})
	stage(t, "a stale or foreign file does no harm", func(t *testing.T) {
		s.declare(t, "network: {podCIDR: 10.210.0.0/16, svcCIDR: 10.201.0.0/22, mtu: 1400}", "nodes: {ipList: ["+addresses(s.workers[:2])+"]}")
		s.expect(t, 2, apply, "network.podCIDR cannot change")
		s.expect(t, 2, []string{"delete"}, "--yes")
		stranger := newLaptop(t, "stranger")
		stranger.masters = s.workers[:1]
		stranger.declare(t)
		stranger.expect(t, 1, apply, "belongs to the cluster metal")
		stranger.expect(t, 1, []string{"delete", "--yes"}, "belongs to the cluster metal")
	})
	stage(t, "names, labels and taints change in place", func(t *testing.T) {
		before := s.incarnations(t)
		s.declare(t, metalNetwork, "certSANS: [new.example.com]", "controlPlaneEndpoint: "+s.masters[1].IP.String(),
			fmt.Sprintf(`hostOverrides: [{address: %s, nodeName: db1, labels: {disk: hdd}}]`, s.workers[2].IP))
		sh(t, s.masters[0], "kubectl label node db1 theirs=kept")
		s.expect(t, 0, []string{"plan"}, "reissue the API's certificate", "update labels, update taints")
		s.seed(t, apply...)
		s.wantServedNames(t, "new.example.com", "api.example.com")
		wantOutput(
			t,
			s.masters[0],
			`kubectl get node db1 -o jsonpath='{.metadata.labels.disk} {.metadata.labels.theirs} {.metadata.labels.v}{`+taints+`}'`,
			"hdd kept",
		)
		if host := s.restConfig(t, "").Host; host != "https://"+s.masters[1].IP.String()+":6443" {
			t.Fatalf("the kubeconfig points at %s, not at the controlPlaneEndpoint", host)
		}
		if after := s.incarnations(t); after != before {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	})
	stage(t, "no secret is in sight", func(t *testing.T) { s.wantNoSecretInSight(t, processLists()) })
	for i, master := range s.masters {
		if i == 0 || thorough {
			stage(t, "with "+master.Name+" off the rest work", func(t *testing.T) { s.survivesWithout(t, master) })
		}
	}
	stage(t, "delete leaves nothing, and spares a pod's volume", func(t *testing.T) {
		sh(
			t,
			s.workers[0],
			`mkdir -p /home/volume /var/lib/kubelet/pods/x/volumes/v && echo precious >/home/volume/data && mount --bind /home/volume /var/lib/kubelet/pods/x/volumes/v`,
		)
		s.seed(t, "delete", "--yes")
		wantOutput(t, s.workers[0], "cat /home/volume/data", "precious")
		s.wantInventory(t, pristine)
	})
	stage(t, "a detached install outlives the laptop and the leader", s.installsAlone)
	stage(t, "without quorum status, kubeconfig and delete work", func(t *testing.T) {
		for _, master := range s.masters[:2] {
			sh(t, master, "systemctl stop sealer-agent")
		}
		eventually(t, "status shows no quorum", func() error {
			if status := s.status(t); status.Quorum || status.Ready || status.Hosts[0].Error == "" || status.Hosts[2].AppliedGeneration == 0 ||
				!strings.Contains(fmt.Sprint(status.Warnings), "sealer-seed recover") {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		wantReadyNodes(t, s.client(t, ""), 6)
		s.seed(t, "delete", "--yes")
		s.wantInventory(t, pristine)
	})
}

func (s *site) refusals(t *testing.T) {
	refused := func(words ...string) {
		t.Helper()
		if r := s.expect(t, 1, apply, words...); strings.Count(r.stderr, "error: ") != 1 || strings.Count(r.stderr, words[0]) != 1 {
			t.Fatalf("want one error, said once:\n%s", r.stderr)
		}
	}
	s.declare(t, "ssh: {user: "+lab.User+", passwd: not-the-password}")
	refused("refused", s.masters[0].IP.String(), "password")

	vacant := s.workers[2].IP.Next()
	s.declare(t, fmt.Sprintf("nodes: {ipList: [%s, %s]}", addresses(s.workers), vacant))
	refused("unreachable", vacant.String())

	knownHosts := filepath.Join(s.dir, ".ssh", "known_hosts")
	known, err := os.ReadFile(knownHosts)
	check(t, err)
	one, other := s.workers[0].IP.String()+" ", s.workers[1].IP.String()+" "
	swapped := regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(one)+`.*\n`).ReplaceAllString(string(known), "")
	check(t, os.WriteFile(knownHosts, []byte(strings.ReplaceAll(swapped, other, one)), 0o600))
	s.declare(t)
	refused("ssh-keygen", s.workers[0].IP.String())
	check(t, os.WriteFile(knownHosts, known, 0o600))

	s.declare(t, "image: 127.0.0.1:1/absent:v1")
	refused("cannot be fetched", "127.0.0.1:1/absent:v1")

	s.declare(t)
	sh(t, s.masters[1], "mkdir -p /var/lib/etcd/member && touch /var/lib/etcd/member/db")
	sh(t, s.workers[1], "touch /usr/local/bin/containerd && chmod +x /usr/local/bin/containerd")
	refused("preflight failed", "another Kubernetes is or was installed: /var/lib/etcd", "containerd is installed without containerd.service")
	sh(t, s.masters[1], "rm -r /var/lib/etcd")
	sh(t, s.workers[1], "rm /usr/local/bin/containerd")
}

func (s *site) resumesUpload(t *testing.T) {
	sent := s.meterSSH(t)
	unthrottle := s.throttle(t, "300mbit")
	killed := s.applyUntil(t, "image: 50% uploaded")
	check(t, killed.Process.Kill())
	killed.end()
	unthrottle()
	byFirst := sent()
	resumed := s.expect(t, 0, apply, "is ready")
	bySecond := sent() - byFirst
	t.Log(resumed.stderr, resumed.stdout)

	figures := regexp.MustCompile(`sent ([\d.]+) MiB, the masters already had ([\d.]+) MiB`).FindStringSubmatch(resumed.stderr)
	if figures == nil {
		t.Fatal("the second apply uploaded nothing")
	}
	mib := func(text string) int64 {
		value, err := strconv.ParseFloat(text, 64)
		check(t, err)
		return int64(value * (1 << 20))
	}
	size, resent, kept := labImage.Size(), mib(figures[1]), mib(figures[2])
	if kept < size/2-1<<20 || resent+kept > size+1<<20 {
		t.Fatalf("of %d bytes, %d were kept and %d sent", size, kept, resent)
	}
	// On the wire: only what was lacking, and so the image once in all, not once a host.
	if limit := (size-kept)*103/100 + image.ChunkSize; bySecond > limit {
		t.Fatalf("the second apply sent %d bytes over SSH; %d were lacking", bySecond, size-kept)
	}
}

func (s *site) isAsDeclared(t *testing.T) {
	status := s.status(t)
	if !status.Ready || !status.Quorum || len(status.Hosts) != 6 || slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool {
		return !h.Ready || h.Phase != plan.PhaseReady || h.AppliedGeneration != status.Generation || h.Error != ""
	}) {
		t.Fatalf("%+v", status)
	}
	api, master := s.client(t, ""), s.masters[0]
	wantReadyNodes(t, api, 6)
	wantOneEtcd(t, s.masters)
	wantPodsTalk(t, master, s.workers[0].Name, s.workers[1].Name)

	pod, err := api.CoreV1().Pods("default").Get(t.Context(), "pong", metav1.GetOptions{})
	check(t, err)
	service, err := api.CoreV1().Services("default").Get(t.Context(), "pong", metav1.GetOptions{})
	check(t, err)
	if !netip.MustParsePrefix("10.200.0.0/16").Contains(netip.MustParseAddr(pod.Status.PodIP)) ||
		!netip.MustParsePrefix("10.201.0.0/22").Contains(netip.MustParseAddr(service.Spec.ClusterIP)) {
		t.Fatalf("the pod has %s and its Service %s", pod.Status.PodIP, service.Spec.ClusterIP)
	}
	wantOutput(t, master, "kubectl exec ping -- /bin/busybox cat /sys/class/net/eth0/mtu", "1400")
	s.wantServedNames(t, "api.example.com", "new.example.com")
	s.wantServedNames(t, "192.0.2.7", "192.0.2.8")
	wantOutput(t, master, `kubectl get node db1 -o jsonpath='{.metadata.labels.v} {`+taints+`.key}'`, "1.10 db")
	wantOutput(
		t,
		master,
		`kubectl get nodes -l node-role.kubernetes.io/control-plane -o jsonpath='{.items[*]`+taints+`.effect}'`,
		"NoSchedule NoSchedule NoSchedule",
	)
	wantOutput(
		t,
		master,
		`kubectl get secrets -A -o name; kubectl -n kube-system get cm kubeadm-config -o yaml | grep initial-cluster || true`,
		"",
	)
	wantOutput(t, master, `kubectl -n kube-system get deployment coredns -o jsonpath='{..readinessProbe.periodSeconds}'`, "1")
	wantOutput(t, master, `grep -h -o 'initial-cluster-state=.*' /etc/kubernetes/manifests/etcd.yaml`, "initial-cluster-state=existing")
	wantOutput(
		t,
		s.workers[0],
		`ls /etc/kubernetes/pki; test ! -e /var/lib/sealer/raft -a ! -e /usr/local/bin/kubectl; ctr -n k8s.io images list -q | grep -E 'etcd|apiserver' || true`,
		"ca.crt",
	)
}

// wantServedNames wants every master's API to prove one name, and not the other.
func (s *site) wantServedNames(t *testing.T, proven, unknown string) {
	t.Helper()
	trust, err := rest.TLSConfigFor(s.restConfig(t, ""))
	check(t, err)
	for _, master := range s.masters {
		conn, err := tls.Dial("tcp", master.IP.String()+":6443", trust)
		check(t, err)
		leaf := conn.ConnectionState().PeerCertificates[0]
		check(t, conn.Close())
		if leaf.VerifyHostname(proven) != nil || leaf.VerifyHostname(unknown) == nil {
			t.Fatalf("%s serves the names %v %v", master.Name, leaf.DNSNames, leaf.IPAddresses)
		}
	}
}

func (s *site) survivesWithout(t *testing.T, off *lab.Host) {
	check(t, off.PowerOff(t.Context()))
	other := except(s.masters, off)[0]
	// A new pod needs its kubelet, and a new Service the other worker's kube-proxy, to reach the API.
	name := "without-" + off.Name
	startWeb(t, other, name, s.workers[1].Name)
	wantPodReaches(t, other, "ping", name)
	_, err := s.client(t, s.contextOf(other)).CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	check(t, off.PowerOn(t.Context()))
	s.awaitReady(t)
}

func (s *site) installsAlone(t *testing.T) {
	s.declare(
		t,
		"dataRoot: /var/data",
		"network: {proxyMode: nftables, nodeCIDR: "+netip.PrefixFrom(s.masters[0].IP, 24).Masked().String()+"}",
	)
	s.seed(t, "apply", "--detach")
	leader := s.leader(t)
	reconnect := s.cutLaptopOff(t)
	check(t, leader.PowerOff(t.Context()))
	master := except(s.masters, leader)[0]
	if _, err := on(t, master, "kubectl --request-timeout 2s get node "+s.workers[0].Name); err == nil {
		t.Fatal("the install was over before the leader was killed")
	}
	eventually(t, "the five other Nodes are Ready", func() error {
		_, err := on(t, master, `test "$(kubectl --request-timeout 5s get nodes --no-headers | grep -cw Ready)" = 5`)
		return err
	})
	wantPodsTalk(t, master, s.workers[0].Name, s.workers[1].Name)

	check(t, leader.PowerOn(t.Context()))
	eventually(t, "the old leader joins", func() error {
		_, err := on(t, master, "kubectl wait --for condition=Ready --timeout 10s node/"+leader.Name)
		return err
	})
	reconnect()
	s.awaitReady(t)
	wantOneEtcd(t, s.masters)
	wantOutput(
		t,
		master,
		`ls -d /var/data/etcd/member /var/data/kubelet/pods /var/data/containerd/io.containerd.content* /var/data/sealer/store/blobs | wc -l
ls -d /var/lib/etcd /var/lib/containerd /var/lib/kubelet/pods /var/lib/sealer/store 2>/dev/null || true
nft list tables | grep -c 'ip kube-proxy'`,
		"4\n1",
	)
}
