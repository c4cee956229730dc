//go:build e2e && chaos

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// TestChaosReboots patches, reboots and services the hosts of one cluster. Each stage leaves it whole, and can run alone.
func TestChaosReboots(t *testing.T) {
	s := newSite(t, "boot", 3, 2)
	s.declare(t)
	s.seed(t, apply...)
	stage(t, "all reboot under load, once each, though the leader is killed", s.rebootsUnderLoad)
	stage(t, "a master in maintenance may be off", s.servicesAMaster)
	stage(t, "a shutdown stops pods in order, and they are collected", s.shutsDownGracefully)
	stage(t, "a command that fails reboots nothing", s.haltsAtAFailingCommand)
	stage(t, "components restart", s.restartsComponents)
	stage(t, "a required reboot happens, and a flag that stays halts the rest", s.followsTheFlag)
	stage(t, "one worker reboots", s.rebootsAWorker)
	stage(t, "delete takes logind's delay away", func(t *testing.T) {
		s.seed(t, "delete", "--yes")
		for _, h := range s.hosts() {
			sh(t, h, "test ! -e /etc/systemd/logind.conf.d")
		}
	})
}

func (s *site) awaitOperation(t *testing.T, what string, is func(plan.Operation) bool) {
	t.Helper()
	eventually(t, what, func() error {
		if status := s.status(t); !slices.ContainsFunc(status.Operations, is) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
}

func (s *site) rebootsUnderLoad(t *testing.T) {
	wantBoots := surviveReboots(t, s.hosts()...)
	load := s.startLoad(t)
	reboot := []string{"reboot", "--timeout", "25m", "--run", "echo ran >>/home/ran"}
	s.seed(t, append(slices.Clone(reboot), "--detach")...)
	s.expect(t, 2, []string{"restart", "kubelet"}, "a reboot is under way")
	s.awaitOperation(t, "a host has rebooted", func(op plan.Operation) bool { return op.Done > 0 })
	sh(t, s.leader(t), "systemctl kill --signal KILL sealer-agent")
	t.Log(s.expect(t, 0, reboot, "under way already", "has rebooted 5 host(s)").stderr)
	s.awaitReady(t)
	load.wantNothingLost(t)
	for _, h := range s.hosts() {
		wantBoots(h, "1")
		wantOutput(t, h, "cat /home/ran", "ran")
	}
	wantOutput(t, s.masters[0], cordonedNodes, "")
	wantOneEtcd(t, s.masters)
	events := s.seed(t, "events").stdout
	t.Log(events)
	sh(t, s.masters[0], "kubectl delete deployment/shop pdb/shop service/shop")
}

func (s *site) servicesAMaster(t *testing.T) {
	out := s.leader(t)
	other := except(s.masters, out)[0]
	s.expect(t, 0, []string{"maintenance", out.IP.String(), "--timeout", "10m"}, "may be switched off")
	s.expect(t, 2, []string{"maintenance", other.IP.String()}, "etcd would lose its majority")
	s.expect(t, 2, []string{"reboot", out.IP.String()}, "is in maintenance")
	check(t, out.PowerOff(t.Context()))
	eventually(t, "the cluster is ready without it", func() error {
		status := s.status(t)
		if !status.Ready || !slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool { return h.Maintenance && h.Unreachable }) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	s.expect(t, 0, apply, "is ready")
	s.seed(t, "apply", "--detach")
	s.expect(t, 0, []string{"resume"}, "stays in maintenance")
	t.Log(s.expect(t, 0, []string{"status"}, "in maintenance", "maintenance: 1 of 1").stdout)
	check(t, out.PowerOn(t.Context()))
	wantOutput(t, other, cordonedNodes, out.Name)
	s.seed(t, "resume", out.IP.String())
	s.awaitReady(t)
	wantOutput(t, other, cordonedNodes, "")
	wantOneEtcd(t, s.masters)
}

// flusherManifest takes longer to stop than logind waits by itself.
const flusherManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: flusher}
spec:
  selector: {matchLabels: {app: flusher}}
  template:
    metadata: {labels: {app: flusher}}
    spec:
      nodeSelector: {kubernetes.io/hostname: %s}
      volumes: [{name: data, hostPath: {path: /home/data, type: DirectoryOrCreate}}]
      containers:
      - name: flusher
        image: busybox:lab
        command: [sh, -c, "trap 'sleep 7; echo flushed >/data/file; exit' TERM; touch /data/started; sleep 9999 & wait"]
        volumeMounts: [{name: data, mountPath: /data}]
`

// onlyRunningFlushers holds once the pod that the shutdown has ended is gone, and its successor runs.
const onlyRunningFlushers = `test "$(kubectl get pods -l app=flusher -o jsonpath='{.items[*].status.phase}')" = Running
test "$(kubectl get pods -l app=flusher -o name)" != "$1"`

func (s *site) shutsDownGracefully(t *testing.T) {
	master, worker := s.masters[0], s.workers[0]
	surviveReboots(t, worker)
	sh(t, master, `echo "$1" | kubectl apply -f -`, fmt.Sprintf(flusherManifest, worker.Name))
	holds(t, worker, "test -e /home/data/started; systemd-inhibit --list | grep kubelet")
	pod := sh(t, master, "kubectl get pods -l app=flusher -o name")
	sh(t, worker, "systemd-run --on-active 1 systemctl reboot 2>&1")
	holds(t, worker, `test -s "$1"`, lab.BootLog)
	wantOutput(t, worker, "cat /home/data/file", "flushed")
	holds(t, master, onlyRunningFlushers, pod)
	sh(t, master, "kubectl delete deployment/flusher")
	s.awaitReady(t)
}

func (s *site) haltsAtAFailingCommand(t *testing.T) {
	wantBoots := surviveReboots(t, s.workers...)
	first, second := s.workers[0], s.workers[1]
	reboot := []string{"reboot", first.IP.String(), second.IP.String(), "--run", "echo try >>/home/tries; echo no space left; exit 3"}
	t.Log(s.expect(t, 1, reboot, "has halted after 0 of 2", "exit status 3", "no space left").stderr)
	s.expect(t, 0, []string{"cancel"}, "the reboot is called off")
	s.awaitReady(t)
	s.expect(t, 0, []string{"cancel"}, "nothing to cancel")
	wantOutput(t, s.masters[0], cordonedNodes, "")
	wantOutput(t, first, "cat /home/tries", "try")
	sh(t, second, "test ! -e /home/tries")
	wantBoots(first, "0")
}

func (s *site) restartsComponents(t *testing.T) {
	for component, hosts := range map[string][]*lab.Host{"etcd": s.masters, "kubelet": s.workers[:1]} {
		const process = `pgrep -x "$1" || true`
		before, command := map[*lab.Host]string{}, []string{"restart", component, "--timeout", "10m"}
		for _, h := range s.hosts() {
			before[h] = sh(t, h, process, component)
		}
		if len(hosts) == 1 {
			command = append(command, hosts[0].IP.String())
		}
		s.expect(t, 0, command, fmt.Sprintf("has restarted %s on %d host(s)", component, len(hosts)))
		for _, h := range s.hosts() {
			after := sh(t, h, process, component)
			if (after != before[h]) != slices.Contains(hosts, h) || (after == "") != (before[h] == "") {
				t.Errorf("%s on %s was the process %q, and is %q", component, h.Name, before[h], after)
			}
		}
	}
}

func (s *site) followsTheFlag(t *testing.T) {
	wantBoots := surviveReboots(t, s.workers...)
	stubborn, next := s.workers[0], s.workers[1]
	s.declare(t, "management: {reboot: {whenRequired: true}}")
	s.seed(t, apply...)
	s.wantGetToChangeNothing(t)
	sh(t, stubborn, "echo 'f /run/reboot-required' >/etc/tmpfiles.d/flag.conf; touch /run/reboot-required")
	s.awaitOperation(t, "the reboots halt", func(op plan.Operation) bool { return strings.Contains(op.Halted, "still required a reboot") })
	sh(t, next, "touch /run/reboot-required")
	s.awaitOperation(t, "the next flag is seen", func(op plan.Operation) bool { return op.Total-op.Done == 2 && op.Halted != "" })
	sh(t, stubborn, "rm /etc/tmpfiles.d/flag.conf /run/reboot-required")
	holds(t, next, `test -s "$1"`, lab.BootLog)
	s.awaitReady(t)
	wantBoots(stubborn, "1")
	wantBoots(next, "1")
	s.declare(t)
	s.seed(t, apply...)
}

// rebootsAMachine has the product patch and reboot a virtual machine, whose flusher is not drained, and so meets the shutdown.
func (s *site) rebootsAMachine(t *testing.T, worker *lab.Host) {
	master, before := s.masters[0], bootID(t, worker)
	s.declare(t, "upgrade: {drain: {enabled: false}}")
	s.seed(t, detach...)
	holdsEmulated(t, master, `echo "$1" | kubectl apply -f -`, fmt.Sprintf(flusherManifest, worker.Name))
	holdsEmulated(t, worker, "test -e /home/data/started; systemd-inhibit --list | grep kubelet")
	pod := sh(t, master, "kubectl get pods -l app=flusher -o name")
	s.seed(t, "reboot", worker.IP.String(), "--detach", "--run", "cat /proc/sys/kernel/random/boot_id >>/home/ran")
	// No request may go to a guest that is going down, so this asks only the master.
	awaitEmulated(t, "the reboot ends", func() error {
		if status := s.status(t); len(status.Operations) > 0 || !status.Ready {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	if bootID(t, worker) == before {
		t.Fatal("the kernel did not boot again")
	}
	wantOutput(t, worker, "cat /home/ran /home/data/file", before+"\nflushed")
	holdsEmulated(t, master, onlyRunningFlushers, pod)
	sh(t, master, "kubectl delete deployment/flusher")
}
