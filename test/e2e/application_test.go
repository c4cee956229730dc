//go:build e2e && (chaos || bench)

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// shop serves a file from its volume, to which it adds a line at each start. Its policy admits only the laptop.
const shop = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shop}
spec:
  serviceName: shop
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: busybox:lab
        command: [/bin/busybox, sh, -ec, "echo started >>/data/index.html; exec /bin/busybox httpd -f -p 80 -h /data"]
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {type: LoadBalancer, loadBalancerIP: %s, externalTrafficPolicy: Local, selector: {app: shop}, ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: shop}
spec:
  podSelector: {matchLabels: {app: shop}}
  ingress: [{from: [{ipBlock: {cidr: %s/32}}], ports: [{port: 80}]}]
`

// installShop makes a cluster with one worker and every feature on, and runs the shop there.
func installShop(t *testing.T, name string, masters int) *floatingSite {
	s := newFloatingSite(t, name, masters, 1)
	s.others = []string{localVolumes}
	s.install(t)
	laptop := s.neighbour(1)
	sh(t, s.masters[0], applyText, fmt.Sprintf(shop, s.localIP, laptop))
	s.awaitHolder(t, s.localIP, s.workers[0])
	return s
}

// TestChaosApplication runs a StatefulSet with a volume, behind a LoadBalancer and a policy, and no agent comes to its help.
func TestChaosApplication(t *testing.T) {
	s := installShop(t, "shop", 3)
	worker, starts := s.workers[0], 0
	startWeb(t, s.masters[0], "stranger", worker.Name)
	// wantNewStart waits until the shop has started again, on the data of its earlier starts, and sees that its policy holds.
	wantNewStart := func(t *testing.T, master *lab.Host) {
		t.Helper()
		eventually(t, "the shop has started again", func() error {
			page, err := s.fetch(s.localIP)
			if count := strings.Count(page, "started"); count > starts {
				starts = count
				return nil
			}
			return fmt.Errorf("after %d starts it answers %q: %w", starts, page, err)
		})
		wantPodReaches(t, master, "stranger", "stranger")
		holds(t, master, `address=$(kubectl get pod shop-0 -o jsonpath={.status.podIP})
kubectl exec stranger -- /bin/busybox timeout 3 /bin/busybox wget -qO- "http://$address" 2>&1 | grep 'exit code 143'`)
	}
	wantNewStart(t, s.masters[0])
	for _, h := range s.hosts() {
		sh(t, h, "systemctl disable --now sealer-agent")
	}

	lost := s.awaitHolder(t, s.vip, s.masters...)
	left := except(s.masters, lost)
	stage(t, "a master is lost", func(t *testing.T) {
		check(t, lost.PowerOff(t.Context()))
		_, err := s.fetch(s.localIP)
		check(t, err)
		s.awaitHolder(t, s.vip, left...)
		holds(t, left[0], "kubectl --request-timeout 10s delete pod shop-0 --wait=false")
		wantNewStart(t, left[0])
	})
	stage(t, "the worker reboots", func(t *testing.T) {
		powerCycle(t, worker)
		wantNewStart(t, left[0])
	})
	stage(t, "the master and the agents return", func(t *testing.T) {
		check(t, lost.PowerOn(t.Context()))
		for _, h := range s.hosts() {
			sh(t, h, "systemctl enable --now sealer-agent")
		}
		s.awaitReady(t)
		page, err := s.fetch(s.localIP)
		check(t, err)
		wantIn(t, page, strings.TrimSpace(strings.Repeat("started\n", starts)))
	})
}
