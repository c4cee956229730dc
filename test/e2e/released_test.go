//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/released"
)

var upgradeAgents = []string{"apply", "--timeout", "15m", "--upgrade-agents"}

const namesTheUpgrade = "`sealer-seed apply --upgrade-agents`"

// TestReleased has today's build take over a cluster, and a backup, that the first release made.
func TestReleased(t *testing.T) {
	runAs(t, &smallCluster)
	oldSeed, err := released.Seed(t.Context())
	check(t, err)
	masters := 1
	if thorough {
		masters = 3
	}
	s, old := newSite(t, "released", masters, 2), newLaptop(t, "released")
	old.program, old.masters, old.workers = oldSeed, s.masters, s.workers
	// Left out, this would have the upgrade restart the API servers.
	const unencrypted = "kubernetes: {apiServer: {encryptSecrets: false}}"
	s.declare(t, unencrypted)
	old.declare(t)
	master, worker, off := s.masters[0], s.workers[0], s.workers[1:]
	if thorough {
		off = append(off, s.masters[2])
	}
	staying := except(s.hosts(), off...)

	old.seed(t, apply...)
	sh(t, master, "kubectl create secret generic kept --from-literal=word=from-the-first-release")
	old.seed(t, "backup", "-o", s.dir+"/old.backup")
	// The first release ignores this. It isolates pong, and lets the caller in.
	sh(
		t,
		master,
		`echo "$1" | kubectl apply -f -`,
		policyManifest("dormant", "podSelector: {matchLabels: {app: pong}}, ingress: [{from: [{podSelector: {}}]}]"),
	)
	startWeb(t, master, "pong", master.Name)
	sh(
		t,
		master,
		`echo "$1" | kubectl apply -f - && kubectl wait --for condition=Ready --timeout 3m pod/caller`,
		strings.Replace(callerManifest, "NODE", worker.Name, 1),
	)
	oldAgent := sh(t, master, "sha256sum <"+plan.AgentBinary)
	before := workloads(t, staying)
	wantNoRestart := func(t *testing.T) {
		t.Helper()
		after := workloads(t, staying)
		if gone := slices.DeleteFunc(slices.Clone(before), func(line string) bool { return slices.Contains(after, line) }); len(gone) > 0 {
			t.Fatalf("these have ended:\n%s", strings.Join(gone, "\n"))
		}
	}

	stage(t, "until the upgrade, today's seed names it", func(t *testing.T) {
		for _, command := range []string{
			"apply", "plan", "check", "status", "get", "kubeconfig", "backup -o new.backup", "restore -i old.backup --yes",
			"recover --yes", "certs", "certs --renew", "pause", "events",
		} {
			s.expect(t, 2, strings.Fields(command), namesTheUpgrade)
		}
		s.expect(t, 0, []string{"logs", master.IP.String()}, "enrolled")
		s.expect(t, 0, []string{"plan", "--upgrade-agents"}, worker.IP.String()+" (node "+worker.Name+"): replace the agent")
		s.declare(t, "kubernetes: {etcd: {extraArgs: {enable-v2: true}}}")
		s.expect(t, 2, upgradeAgents, "kubernetes.etcd.extraArgs.enable-v2: is no flag")
		s.declare(t, unencrypted)
		wantAgents(t, s.hosts(), oldAgent)
	})
	stage(t, "if a new master does not come up, the old agents are put back", func(t *testing.T) {
		last := s.masters[masters-1]
		sh(
			t,
			last,
			`mkdir "$1"; printf '[Service]\nExecStartPre=/bin/sh -c "sealer-agent version | grep %s"\n' "$2" >"$1/old-only.conf"; systemctl daemon-reload`,
			agentDropIns,
			released.Commit,
		)
		s.expect(t, 1, upgradeAgents, last.IP.String(), "the old agents and their state were put back")
		sh(t, last, `rm -r "$1"; systemctl daemon-reload`, agentDropIns)
		wantAgents(t, s.hosts(), oldAgent)
		old.awaitReady(t)
		wantNoRestart(t)
	})
	stage(t, "an upgrade that is killed, and that some hosts miss, is run again", func(t *testing.T) {
		sh(t, worker, "sealer-agent pause")
		for _, h := range off {
			check(t, h.PowerOff(t.Context()))
		}
		if thorough {
			s.killUpgradeAt(t, "agents: staging")
			s.killUpgradeAt(t, "agents: replacing the masters'")
		}
		s.killUpgradeAt(t, "agents: waiting for the masters")
		s.expect(t, 2, apply, "not finished", namesTheUpgrade)
		if thorough {
			s.killUpgradeAt(t, "worker(s)")
		}
		s.expect(t, 2, upgradeAgents, "the NetworkPolicy default/dormant takes effect", "needs --yes")
		s.expect(t, 1, append(slices.Clone(upgradeAgents), "--yes"), off[0].IP.String()+" ("+off[0].Name+"): its agent has not reported")
		wantAgents(t, staying, local(t, "sh", "-c", "sha256sum <../../bin/sealer-agent-linux-amd64"))
		sh(t, worker, "sealer-agent status | grep 'paused: true'; sealer-agent resume")
		wantNoRestart(t)
	})
	stage(t, "a host that returns is named, and upgraded by the next run", func(t *testing.T) {
		for _, h := range off {
			check(t, h.PowerOn(t.Context()))
		}
		eventually(t, "the status names the old agents", func() error {
			for _, h := range s.status(t).Hosts {
				late := slices.ContainsFunc(off, func(o *lab.Host) bool { return o.Name == h.NodeName })
				if strings.Contains(h.Error, namesTheUpgrade) != late {
					return fmt.Errorf("%+v", h)
				}
			}
			return nil
		})
		s.seed(t, upgradeAgents...)
		wantAgents(t, s.hosts(), sh(t, master, "sha256sum <"+plan.AgentBinary))
		s.expect(t, 0, []string{"plan", "--upgrade-agents"}, "No changes.")
		wantNoRestart(t)
		wantOutput(t, master, "kubectl logs caller; kubectl exec caller -- echo exec", "connected\nexec")
		sh(t, master, "nft list table inet sealer-policy | grep default/dormant")
	})
	stage(t, "the next apply has credentials checked, and no kubelet is distrusted on the way", func(t *testing.T) {
		s.beginsToCheckCredentials(t)
		before = workloads(t, staying)
	})
	stage(t, "a random ID is enrolled again, and only with its own key", s.wantIDsBoundToKeys)
	stage(t, "the old seed changes nothing", func(t *testing.T) {
		generation := s.status(t).Generation
		for _, command := range []string{
			"apply --upgrade-agents", "delete --yes", "recover --yes", "restore --yes -i " + s.dir + "/old.backup",
			"certs --renew", "pause", "pause " + worker.IP.String(), "status",
		} {
			old.expect(t, 1, strings.Fields(command), "is newer than the seed")
		}
		status := s.status(t)
		if status.Generation != generation || status.Paused ||
			slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool { return h.Paused || h.Unreachable }) {
			t.Fatalf("the status is now %+v", status)
		}
		wantNoRestart(t)
	})
	stage(t, "the old backup is restored, and its Secrets are encrypted", func(t *testing.T) {
		s.declare(t)
		sh(t, master, "kubectl delete secret kept")
		s.seed(t, "restore", "--timeout", "15m", "--yes", "-i", "old.backup")
		wantOutput(
			t,
			master,
			"kubectl get secret kept -o jsonpath='{.data.word}' | base64 -d; kubectl get pod caller --ignore-not-found",
			"from-the-first-release",
		)
		wantSecretEncrypted(t, master)
		holds(t, master, "kubectl -n kube-system logs daemonset/kube-proxy")
	})
}

const agentDropIns = "/etc/systemd/system/sealer-agent.service.d"

// callerManifest is a pod that calls the Service pong on another host, and ends at the first call that fails.
const callerManifest = `
apiVersion: v1
kind: Pod
metadata: {name: caller}
spec:
  nodeName: NODE
  terminationGracePeriodSeconds: 0
  containers:
  - name: caller
    image: busybox:lab
    readinessProbe: {exec: {command: [test, -e, /connected]}, periodSeconds: 2, timeoutSeconds: 10}
    command:
    - sh
    - -c
    - |
      call() { timeout 10 wget -qO /dev/null "http://$PONG_SERVICE_HOST"; }
      until call; do sleep 1; done
      echo connected | tee /connected
      while call; do sleep 0.2; done
`

// workloads lists the running containers, the kubelet and containerd, each with its process ID.
func workloads(t *testing.T, hosts []*lab.Host) (lines []string) {
	t.Helper()
	for _, h := range hosts {
		running := sh(t, h, `ctr -n k8s.io tasks ls | awk '$3 == "RUNNING" { print $2 }' | xargs ps -o pid=,comm= -C kubelet,containerd -p`)
		for line := range strings.Lines(running) {
			lines = append(lines, h.Name+" "+strings.TrimSpace(line))
		}
	}
	return lines
}

// wantAgents wants one binary installed, running as the agent and the node services, and nothing left of an upgrade.
func wantAgents(t *testing.T, hosts []*lab.Host, sum string) {
	t.Helper()
	for _, h := range hosts {
		wantOutput(
			t,
			h,
			`for binary in /usr/local/bin/sealer-agent $(systemctl show --value -p MainPID sealer-agent sealer-node | sed -n 's,..*,/proc/&/exe,p'); do sha256sum <$binary; done
find /usr/local/bin /var/lib/sealer -maxdepth 1 -name '.sealer-agent-*' -o -name upgrade`,
			sum+"\n"+sum+"\n"+sum,
		)
	}
}

// killUpgradeAt kills an upgrade of the agents once it prints the words.
func (s *site) killUpgradeAt(t *testing.T, words string) {
	t.Helper()
	cmd := s.command(t, upgradeAgents...)
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	defer func() { _ = cmd.Wait() }() // it was killed
	var printed string
	for lines := bufio.NewScanner(stderr); !strings.Contains(printed, words); printed += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the upgrade ended before it printed %q:\n%s", words, printed)
		}
	}
	check(t, cmd.Process.Kill())
}
