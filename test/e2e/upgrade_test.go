//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/test/lab"
)

// TestUpgrade crosses from etcd 3.5 to 3.6.
func TestUpgrade(t *testing.T) {
	runAs(t, &largeCluster)
	newSite(t, "up", 3, 2).upgrades(t, "v1.33.4", "v1.34.3")
}

// upgrades installs one release, and takes it to the next under load.
func (s *site) upgrades(t *testing.T, from, to string) {
	s.ownStore(t)
	old, next := gather(t, from), gather(t, to)
	s.seed(t, append([]string{"build"}, s.useMirror(t, old).BuildArgs()...)...)
	s.seed(t, append([]string{"build"}, s.useMirror(t, next).BuildArgs()...)...)
	key, err := age.GenerateX25519Identity()
	check(t, err)
	s.write(t, "key.txt", key.String())
	declare := func(t *testing.T, version string, fields ...string) {
		s.declare(t, append(fields, "image: kubernetes:"+version, "backup: {recipients: ["+key.Recipient().String()+"]}")...)
	}
	declare(t, from)
	s.seed(t, apply...)
	master := s.masters[0]
	stage(t, "trust.keys takes only a signed image", func(t *testing.T) { s.takesOnlySignedImages(t, "kubernetes:"+from) })
	if thorough {
		stage(t, "the older release restores a backup", func(t *testing.T) { s.rollsBack(t, "--identity", "key.txt") })
	}

	stage(t, "a worker is patched and rebooted", s.rebootsAWorker)
	load := s.startLoad(t)
	sh(
		t,
		master,
		`echo "$1" | kubectl apply -f - && kubectl rollout status deployment/pinned`,
		strings.Replace(pinnedManifest, "NODE", s.workers[0].Name, 1),
	)
	declare(t, to, "upgrade: {drain: {timeout: 20}}")
	s.addDocuments(t, upgradePlugins)
	s.expect(t, 0, []string{"plan"}, "take a backup", "drain, and upgrade to kubernetes:"+to, "run the script each at upgrade-host")
	upgrade := s.applyUntil(t, ": runtime install-programs")
	sh(t, s.leader(t), "systemctl kill --signal KILL sealer-agent")
	code, said := upgrade.end()

	stage(t, "a drain that cannot finish stops the upgrade, and names the pod", func(t *testing.T) {
		if code != 1 || !strings.Contains(said, "the pod default/pinned-") || !strings.Contains(said, "disruption budget") {
			t.Fatalf("exit %d: %s", code, said)
		}
		wantOutput(t, master, kubeletVersions, strings.Repeat(to+" ", len(s.masters))+strings.TrimSpace(strings.Repeat(from+" ", len(s.workers))))
		for _, worker := range s.workers {
			sh(t, worker, "test ! -e /home/ran")
		}
	})
	sh(t, master, "kubectl delete pdb/pinned deployment/pinned")
	s.awaitReady(t)

	stage(t, "it ends by itself, with no request or write lost", func(t *testing.T) {
		load.wantNothingLost(t)
		wantOutput(t, master, kubeletVersions, strings.TrimSpace(strings.Repeat(to+" ", len(s.hosts()))))
		wantOutput(t, master, `kubectl get nodes -o jsonpath='{.items[*].spec.unschedulable}'
kubectl get nodes -o jsonpath='{.items[*].status.nodeInfo.containerRuntimeVersion}' | xargs -n 1 | sort -u`, "containerd://"+next.Containerd.Version)
		for image := range strings.FieldsSeq(sh(t, master, `kubectl get pods -n kube-system -o jsonpath='{.items[*].spec.containers[*].image}'`)) {
			if !next.Has(strings.TrimPrefix(image, "registry.k8s.io/")) {
				t.Errorf("a pod still runs %s", image)
			}
		}
		wantOneEtcd(t, s.masters)
		wantPodsTalk(t, master, s.workers[0].Name, s.workers[1].Name)
	})
	load.stop()
	stage(t, "a master has an encrypted backup from before it", func(t *testing.T) {
		if !slices.ContainsFunc(s.masters, func(h *lab.Host) bool {
			_, err := on(t, h, "head -c 21 /var/lib/sealer/backups/*_upgrade_*.backup | grep -a age-encryption.org")
			return err == nil
		}) {
			t.Error("none has")
		}
	})
	stage(t, "scripts that came with it have run once, after it", func(t *testing.T) {
		for _, h := range s.hosts() {
			sh(t, h, "systemctl restart sealer-agent")
		}
		s.awaitReady(t)
		ran := "each Kubernetes " + to
		wantOutput(t, master, "cat /home/ran", ran+"\nfirst")
		for _, h := range except(s.hosts(), master) {
			wantOutput(t, h, "cat /home/ran", ran)
		}
	})
	stage(t, "a downgrade is refused", func(t *testing.T) {
		declare(t, from)
		s.expect(t, 2, apply, "is a downgrade")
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
