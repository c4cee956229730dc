//go:build e2e && chaos

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// emulatedTimeout takes the place of patience where an emulated processor does the work.
const emulatedTimeout = 30 * time.Minute

// detach leaves the waiting to awaitEmulated. apply itself takes a host for stuck
// once a step has waited for a few minutes, as one may under emulation.
var detach = []string{"apply", "--timeout", emulatedTimeout.String(), "--detach"}

// TestRealKernel follows a worker that is a virtual machine from its first boot to delete.
func TestRealKernel(t *testing.T) {
	s := newSite(t, "kernel", 1, 0)
	master, worker := s.masters[0], s.newMachine(t, lab.AMD64Server)
	s.workers = append(s.workers, worker)
	stage(t, "the machine is what a container cannot be", func(t *testing.T) { wantStockMachine(t, worker) })
	pristine := s.inventory(t)

	s.declare(t)
	stage(t, "it joins, and keeps its swap", func(t *testing.T) {
		s.expect(t, 0, detach, "swap is on, and stays on")
		s.awaitReadyEmulated(t)
		wantOutput(t, worker, "swapon --noheadings --show=NAME", "/dev/vda")
		wantKernelConfigured(t, worker)
	})
	stage(t, "it is patched and rebooted, and stops its pods first", func(t *testing.T) { s.rebootsAMachine(t, worker) })
	stage(t, "it carries traffic", func(t *testing.T) {
		startWeb(t, master, "near", master.Name)
		startGuestPod(t, master, worker)
		wantTraffic(t, master, worker)
	})
	stage(t, "its pods are confined", func(t *testing.T) {
		wantOutput(t, master, "kubectl exec guest -- cat /proc/1/attr/current /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory.swap.max",
			"cri-containerd.apparmor.d (enforce)\n134217728\n0")
	})
	stage(t, "its pods get the name server behind systemd-resolved", func(t *testing.T) {
		sh(t, master, `kubectl run resolver --image busybox:lab --restart Never --overrides "$1" -- grep nameserver /etc/resolv.conf`,
			`{"spec": {"dnsPolicy": "Default", "nodeName": "`+worker.Name+`"}}`)
		holdsEmulated(t, master, `test "$(kubectl get pod resolver -o jsonpath='{.status.phase}')" = Succeeded`)
		_, gateway := s.bridge(t)
		wantOutput(t, master, "kubectl logs resolver", "nameserver "+gateway)
	})
	stage(t, "it comes back from a reboot, with no agent to help", func(t *testing.T) {
		sh(t, worker, "systemctl disable --now sealer-agent")
		wantComeback(t, master, worker, func() {
			check(t, worker.Reboot(t.Context()))
			// The shutdown has ended the pod, and it has no controller.
			sh(t, master, "kubectl delete pod guest")
			startGuestPod(t, master, worker)
		})
		wantOutput(t, worker, "systemctl is-active sealer-agent || true", "inactive")
		sh(t, worker, "systemctl enable --now sealer-agent; sync")
		s.awaitReadyEmulated(t)
	})
	stage(t, "it comes back from a pulled plug", func(t *testing.T) {
		wantComeback(t, master, worker, func() { powerCycle(t, worker) })
		s.awaitReadyEmulated(t)
	})
	stage(t, "its Services go through IPVS", func(t *testing.T) {
		const loaded = `for module in ip_vs ip_vs_rr dummy; do if [ -e /sys/module/$module ]; then echo $module; fi; done`
		wantOutput(t, worker, loaded, "")
		// The kernel that containers share may lack IPVS, so the master keeps the rules that it has.
		sh(t, master, `kubectl label node "$1" kernel=own
kubectl -n kube-system annotate daemonset kube-proxy "$2"
kubectl -n kube-system patch daemonset kube-proxy -p '{"spec": {"template": {"spec": {"nodeSelector": {"kernel": "own"}}}}}'`,
			worker.Name, keepEdits)
		s.declare(t, "network: {proxyMode: ipvs}")
		s.seed(t, detach...)
		s.awaitReadyEmulated(t)
		near := netip.MustParseAddr(sh(t, master, "kubectl get service near -o jsonpath='{.spec.clusterIP}'"))
		holdsEmulated(t, worker, `grep "$1" /proc/net/ip_vs`, fmt.Sprintf("TCP  %X:0050 rr", near.As4()))
		wantOutput(t, worker, loaded, "ip_vs\nip_vs_rr\ndummy")
		wantTraffic(t, master, worker)
		holdsEmulated(t, worker, `awk 'NR == 3 { exit $1 == "0" }' /proc/net/ip_vs_stats`)
	})
	stage(t, "delete leaves nothing, and spares an ipset of the operator's", func(t *testing.T) {
		sh(t, worker, "ipset create theirs hash:ip")
		pristine[worker.Name+": ipset theirs"] = true
		s.seed(t, "delete", "--yes")
		s.wantInventory(t, pristine)
	})
}

// newMachine boots a virtual machine on the site's network. The caller gives it a role.
func (s *site) newMachine(t *testing.T, kind lab.MachineKind) *lab.Host {
	t.Helper()
	h, err := lab.NewMachine(t.Context(), s.name, kind)
	check(t, err)
	return h
}

// awaitEmulated is eventually, for what waits on a virtual machine. It asks seldom, since asking slows the machine.
func awaitEmulated(t *testing.T, what string, reached func() error) {
	t.Helper()
	giveUp := time.Now().Add(emulatedTimeout)
	for err := reached(); err != nil; err = reached() {
		if time.Now().After(giveUp) {
			t.Fatalf("%s: not within %s: %v", what, emulatedTimeout, err)
		}
		time.Sleep(10 * time.Second)
	}
}

func holdsEmulated(t *testing.T, h *lab.Host, script string, args ...string) {
	t.Helper()
	awaitEmulated(t, h.Name+": "+script, func() error {
		_, err := on(t, h, script, args...)
		return err
	})
}

func (s *site) awaitReadyEmulated(t *testing.T) {
	t.Helper()
	awaitEmulated(t, "the cluster is ready", func() error {
		var status plan.Status
		r := s.try(t, "status", "-o", "json")
		if json.Unmarshal([]byte(r.stdout), &status) != nil || !status.Ready {
			return fmt.Errorf("status exits %d: %s%s", r.code, r.stderr, r.stdout)
		}
		return nil
	})
}

func wantStockMachine(t *testing.T, h *lab.Host) {
	for script, want := range map[string]string{
		"systemd-detect-virt":                                                                   "qemu",
		"systemctl is-system-running || systemctl --failed":                                     "running",
		"stat --file-system --format %T /sys/fs/cgroup":                                         "cgroup2fs",
		"lsmod | grep -E '^(overlay|br_netfilter|vxlan) ' || cat /proc/sys/net/ipv4/ip_forward": "0",
		"swapon --noheadings --show=NAME":                                                       "/dev/vda",
		"aa-enabled":                                                                            "Yes",
		"systemctl is-active systemd-resolved; grep ^nameserver /etc/resolv.conf":               "active\nnameserver 127.0.0.53",
		"command -v iptables || echo none":                                                      "none",
	} {
		wantOutput(t, h, script, want)
	}
}

func wantKernelConfigured(t *testing.T, h *lab.Host) {
	t.Helper()
	wantOutput(
		t,
		h,
		`lsmod | grep -oE '^(overlay|br_netfilter)\b' | sort; sysctl -n net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables`,
		"br_netfilter\noverlay\n1\n1",
	)
}

// The ports of its host on which the pod guest answers.
const (
	guestHostPort = 8080
	guestNodePort = 30080
)

// guestManifest tolerates every taint, so that a slow boot does not evict the pod. It logs the boot in which it started.
const guestManifest = `
apiVersion: v1
kind: Pod
metadata: {name: guest, labels: {app: guest}}
spec:
  nodeName: %s
  tolerations: [{operator: Exists}]
  terminationGracePeriodSeconds: 0
  containers:
  - name: web
    image: busybox:lab
    command: [sh, -c, "cat /proc/sys/kernel/random/boot_id && mkdir -p /www && echo guest >/www/index.html && seq 100000 >/www/long && exec httpd -f -p 80 -h /www"]
    ports: [{containerPort: 80, hostPort: %d}]
    resources: {limits: {memory: 128Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: guest}
spec: {type: NodePort, selector: {app: guest}, ports: [{port: 80, nodePort: %d}]}
`

func startGuestPod(t *testing.T, master, node *lab.Host) {
	t.Helper()
	holdsEmulated(t, master, `echo "$1" | kubectl apply -f -`, fmt.Sprintf(guestManifest, node.Name, guestHostPort, guestNodePort))
	awaitGuestPod(t, master, node)
}

// awaitGuestPod waits until kubectl logs shows that the pod has started since its node last booted.
func awaitGuestPod(t *testing.T, master, node *lab.Host) {
	t.Helper()
	holdsEmulated(
		t,
		master,
		`test "$(kubectl logs guest)" = "$1" && kubectl wait --for condition=Ready pod/guest "node/$2"`,
		bootID(t, node),
		node.Name,
	)
}

func bootID(t *testing.T, h *lab.Host) string {
	t.Helper()
	return sh(t, h, "cat /proc/sys/kernel/random/boot_id")
}

// wantTraffic sends requests both ways between the pod near on the master and the pod guest on the worker, and from outside.
func wantTraffic(t *testing.T, master, worker *lab.Host) {
	t.Helper()
	holdsEmulated(t, master, `test "$(kubectl exec guest -- timeout 30 wget -qO- http://near.default.svc.cluster.local)" = near`)
	// An answer of many full packets shows that the MTU is right.
	holdsEmulated(
		t,
		master,
		`test "$(kubectl exec near -- timeout 30 wget -qO- http://guest.default.svc.cluster.local/long | cksum)" = "$(seq 100000 | cksum)"`,
	)
	wantPortServes(t, worker, guestHostPort)
	wantPortServes(t, worker, guestNodePort)
	wantPortServes(t, master, guestNodePort)
}

func wantPortServes(t *testing.T, h *lab.Host, port uint16) {
	t.Helper()
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	url := "http://" + netip.AddrPortFrom(h.IP, port).String()
	eventually(t, "the pod guest answers at "+url, func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err == nil && strings.TrimSpace(string(answer)) != "guest" {
			err = fmt.Errorf("the answer is %q", answer)
		}
		return err
	})
}

// wantComeback has restart boot the worker's kernel anew, and wants the pod guest to serve again.
func wantComeback(t *testing.T, master, worker *lab.Host, restart func()) {
	t.Helper()
	before := bootID(t, worker)
	restart()
	if bootID(t, worker) == before {
		t.Fatal("the kernel did not boot again")
	}
	awaitGuestPod(t, master, worker)
	wantKernelConfigured(t, worker)
	wantTraffic(t, master, worker)
}
