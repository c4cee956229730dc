//go:build e2e && chaos

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/test/lab"
)

const olderImage = "image: kubernetes:v1.33.4"

// TestDayTwo follows one cluster from two hosts on an older release to the loss of all its hosts.
func TestDayTwo(t *testing.T) {
	s := newSite(t, "life", 3, 4)
	masters, workers, spare := s.masters, s.workers[:2], s.workers[2:]
	first := newLaptop(t, s.name)
	first.masters = masters[:1]
	pristine := first.inventory(t)
	key, err := age.GenerateX25519Identity()
	check(t, err)
	settings := []string{"kubernetes: {apiServer: {encryptSecrets: true}}", "backup: {recipients: [" + key.Recipient().String() + "]}"}
	declare := func(t *testing.T, fields ...string) { s.declare(t, append(fields, settings...)...) }

	s.masters, s.workers = masters[:1], workers[:1]
	declare(t, olderImage)
	s.seed(t, apply...)
	sh(t, masters[0], "kubectl create secret generic kept --from-literal=word=first-of-many")

	stage(t, "of two operators at once, the second is refused", func(t *testing.T) {
		s.workers = workers
		declare(t, olderImage)
		slow := s.applyUntil(t, "checking 1 host(s)")
		check(t, slow.Process.Signal(syscall.SIGSTOP))
		s.workers = workers[:1]
		declare(t, olderImage, "certSANS: [quick.example.com]")
		s.seed(t, apply...)
		check(t, slow.Process.Signal(syscall.SIGCONT))
		if code, said := slow.end(); code != 1 || !strings.Contains(said, "someone else has just changed the cluster") || len(s.status(t).Hosts) != 2 {
			t.Fatalf("exit %d: %s", code, said)
		}
	})
	s.masters, s.workers = masters, workers
	stage(t, "it grows to three masters and two workers", func(t *testing.T) {
		declare(t, olderImage)
		if r := s.seed(t, apply...); regexp.MustCompile(`image: sent (0\.)?[1-9]`).MatchString(r.stderr) {
			t.Fatalf("the new hosts did not get the image from their peers:\n%s", r.stderr)
		}
		wantReadyNodes(t, s.client(t, ""), 5)
		wantOneEtcd(t, masters)
	})
	load := s.startLoad(t)
	stage(t, "a drain that cannot finish stops the upgrade, and names the pod", func(t *testing.T) {
		sh(t, masters[0], `echo "$1" | kubectl apply -f - && kubectl rollout status deployment/pinned`, strings.Replace(pinnedManifest, "NODE", workers[0].Name, 1))
		declare(t, "upgrade: {drain: {timeout: 20}}")
		s.addDocuments(t, upgradePlugins)
		s.expect(t, 0, []string{"plan"}, "take a backup", "drain, and upgrade to kubernetes:"+kubernetes, "run the script each at upgrade-host")
		upgrade := s.applyUntil(t, ": runtime install-programs")
		sh(t, s.leader(t), "systemctl kill --signal KILL sealer-agent")
		if code, said := upgrade.end(); code != 1 || !strings.Contains(said, "the pod default/pinned-") || !strings.Contains(said, "disruption budget") {
			t.Fatalf("exit %d: %s", code, said)
		}
		wantOutput(t, masters[0], kubeletVersions, strings.Repeat(kubernetes+" ", 3)+"v1.33.4 v1.33.4")
		for _, worker := range workers {
			sh(t, worker, "test ! -e /home/ran")
		}
	})
	stage(t, "the upgrade ends by itself, with no request or write lost", func(t *testing.T) {
		sh(t, masters[0], "kubectl delete pdb/pinned deployment/pinned")
		s.awaitReady(t)
		load.wantNothingLost(t)
		wantOutput(t, masters[0], kubeletVersions, strings.TrimSpace(strings.Repeat(kubernetes+" ", 5)))
		wantOutput(t, masters[0], `kubectl get nodes -o jsonpath='{.items[*].spec.unschedulable}'
kubectl get pods -n kube-system -o jsonpath='{.items[*].spec.containers[*].image}' | grep -oE 'v1\.33\.4|3\.5\.|v1\.12\.0' || true`, "")
		if !slices.ContainsFunc(masters, func(h *lab.Host) bool {
			_, err := on(t, h, "head -c 21 /var/lib/sealer/backups/*_upgrade_*.backup | grep -a age-encryption.org")
			return err == nil
		}) {
			t.Error("no master has an encrypted backup from before the upgrade")
		}
	})
	stage(t, "scripts that came with the upgrade have run once, after it", func(t *testing.T) {
		for _, h := range s.hosts() {
			sh(t, h, "systemctl restart sealer-agent")
		}
		s.awaitReady(t)
		ran := "each Kubernetes " + kubernetes
		wantOutput(t, masters[0], "cat /home/ran", ran+"\nfirst")
		for _, h := range except(s.hosts(), masters[0]) {
			wantOutput(t, h, "cat /home/ran", ran)
		}
	})
	stage(t, "a stale file, a downgrade and a changed range are refused", func(t *testing.T) {
		before, generation := s.incarnations(t), s.status(t).Generation
		declare(t, "nodes: {ipList: ["+addresses(workers[:1])+"]}")
		s.expect(t, 2, apply, "add --prune", workers[1].IP.String())
		s.expect(t, 2, append(slices.Clone(apply), "--prune"), "needs --yes")
		declare(t, olderImage)
		s.expect(t, 2, apply, "is a downgrade")
		declare(t, "network: {svcCIDR: 10.97.0.0/22}")
		s.expect(t, 2, apply, "network.svcCIDR cannot change")
		if after := s.incarnations(t); after != before || s.status(t).Generation != generation {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	})
	stage(t, "the file that get prints changes nothing", func(t *testing.T) {
		s.wantGetToChangeNothing(t)
	})
	s.masters = masters[1:]
	stage(t, "it drops its first master", func(t *testing.T) {
		declare(t)
		s.seed(t, prune...)
		wantReadyNodes(t, s.client(t, ""), 4)
		wantOneEtcd(t, s.masters)
		first.wantInventory(t, pristine)
		load.wantNothingLost(t)
	})
	load.stop()

	restore := []string{"restore", "--timeout", "15m", "--identity", "key.txt", "-i"}
	s.write(t, "key.txt", "# created today\r\n"+key.String()+"\r\n")
	const word = "kubectl get secret kept -o jsonpath='{.data.word}' | base64 -d"
	stage(t, "restore rolls the cluster back", func(t *testing.T) {
		s.seed(t, "backup", "-o", "life.backup")
		sh(t, s.masters[0], "kubectl delete secret kept; kubectl create configmap later")
		s.expect(t, 2, append(restore, "life.backup"), "needs --yes")
		s.seed(t, append(restore, "life.backup", "--yes")...)
		wantOutput(t, s.masters[1], word+"; kubectl get configmap later --ignore-not-found", "first-of-many")
		wantOutput(t, s.masters[1], "ls -d /var/lib/etcd/aside-* | wc -l; grep -rla first-of-many /var/lib/etcd || true", "1")
		wantOneEtcd(t, s.masters)
	})
	stage(t, "with every host lost, restore builds it on others, which have no default route", func(t *testing.T) {
		for _, h := range s.hosts() {
			check(t, h.PowerOff(context.Background()))
		}
		s.masters, s.workers = spare[:1], spare[1:]
		for _, h := range s.hosts() {
			sh(t, h, "ip route del default")
		}
		untouched := s.inventory(t)
		declare(t)
		local(t, "sh", "-c", `cd "$1"; head -c -1 life.backup >cut.backup`, "sh", s.dir)
		s.expect(t, 2, append(restore, "cut.backup"), "cut short or damaged")
		s.expect(t, 2, append(restore, "Clusterfile"), "not a backup")
		s.expect(t, 2, []string{"restore", "-i", "life.backup"}, "--identity")
		local(t, "sh", "-c", `cd "$1"; sed 's/name: life/name: other/' Clusterfile >other`, "sh", s.dir)
		s.expect(t, 2, append(restore, "life.backup", "-f", "other"), "it is of the cluster life")
		s.wantInventory(t, untouched)

		s.seed(t, append(restore, "life.backup")...)
		wantReadyNodes(t, s.client(t, ""), 2)
		wantOutput(t, s.masters[0], word, "first-of-many")
		holds(t, s.masters[0], fmt.Sprintf(`test "$(kubectl get pods -l app=shop --field-selector status.phase=Running,spec.nodeName=%s -o name | wc -l)" = 2`, s.workers[0].Name))
		startWeb(t, s.masters[0], "ping", s.masters[0].Name)
		wantPodReaches(t, s.masters[0], "ping", "shop")
	})
}

const upgradePlugins = `---
kind: Plugin
metadata: {name: each}
spec: {type: SHELL, action: upgrade-host, scope: master|node, data: 'echo "each $(/proc/$(pgrep -x kubelet)/exe --version)" >>/home/ran'}
---
kind: Plugin
metadata: {name: first}
spec: {type: SHELL, action: upgrade, data: echo first >>/home/ran}
`

const kubeletVersions = `kubectl get nodes -o jsonpath='{.items[*].status.nodeInfo.kubeletVersion}'`

const pinnedManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: pinned}
spec:
  selector: {matchLabels: {app: pinned}}
  template:
    metadata: {labels: {app: pinned}}
    spec:
      nodeSelector: {kubernetes.io/hostname: NODE}
      terminationGracePeriodSeconds: 0
      containers: [{name: sleep, image: "busybox:lab", command: [sleep, 1d]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: pinned}
spec: {minAvailable: 1, selector: {matchLabels: {app: pinned}}}
`
