//go:build e2e && chaos

package e2e

import (
	"testing"
)

// docs/cis.md gives the reason for each check that remains.
const (
	remainWithProfile = "1.2.1 1.2.6 1.2.7 1.2.8 1.2.11 1.2.28 4.2.7"
	remainByDefault   = remainWithProfile + " 1.1.12 1.2.3 1.2.9 1.2.16 1.2.17 1.2.18 1.2.19 1.2.29 1.2.30 1.3.1 3.2.1 4.2.12 4.2.13 4.2.14"
)

// restrictedPod is a web server that Pod Security lets in, behind an Ingress and a policy that allows only that.
const restrictedPod = `
apiVersion: v1
kind: Pod
metadata: {name: tame, labels: {app: tame}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: web
    image: busybox:lab
    command: [sh, -c, "echo tame >/dev/shm/index.html && exec httpd -f -p 8080 -h /dev/shm"]
    securityContext:
      {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
---
{apiVersion: v1, kind: Service, metadata: {name: tame}, spec: {selector: {app: tame}, ports: [{port: 8080}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: tame}, spec: {defaultBackend: {service: {name: tame, port: {number: 8080}}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tame}
spec: {podSelector: {}, ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {k8s-app: ingress}}}]}]}
`

const resolves = "kubectl exec tame -- timeout 10 nslookup kubernetes.default.svc.cluster.local"

// TestChaosCISAddons installs a cluster with the profile and every built-in addon.
func TestChaosCISAddons(t *testing.T) {
	s := newSite(t, "cisadd", 1, 1)
	s.ownStore(t)
	set := gather(t, kubernetes)
	check(t, set.GatherAddons(t.Context()))
	s.seed(t, append([]string{"build", "--addon", "metricsServer,ingress,logging"}, s.useMirror(t, set).BuildArgs()...)...)
	s.declare(t, "profile: cis", "addons: {metricsServer: {enabled: true}, ingress: {enabled: true}, logging: {enabled: true}}")
	s.seed(t, apply...)
	holds(t, s.masters[0], `echo "$1" | kubectl apply -f -`, restrictedPod)
	s.wantIngressAnswers(t, "tame")
	holds(t, s.masters[0], `test "$(kubectl top nodes --no-headers | grep -vc unknown)" = 2`)
}

// TestChaosCIS judges a cluster by the benchmark, and takes the profile through all that touches etcd's data.
func TestChaosCIS(t *testing.T) {
	s := editor{newSite(t, "cis", 2, 1), map[string]string{}}
	master, second, worker := s.masters[0], s.masters[1], s.workers[0]
	// useradd and userdel keep the last version of each file.
	const dropOldAccounts = "cd /etc; rm -f passwd- shadow- group- gshadow- subuid- subgid-"
	both := newLaptop(t, s.name)
	both.masters = s.masters
	sh(t, master, dropOldAccounts)
	sh(t, second, dropOldAccounts)
	pristine := both.inventory(t)
	s.masters = s.masters[:1]
	s.change(t)

	t.Run("the benchmark, by default", func(t *testing.T) { s.wantRemaining(t, remainByDefault) })
	stage(t, "the profile is turned on", func(t *testing.T) {
		s.edit(t, "profile: cis")
		s.expect(t, 0, []string{"plan"}, "profile: none -> cis", "refuse new pods that are not restricted", "restart etcd")
		s.seed(t, apply...)
		wantEtcdUser(t, master, "etcd")
		s.wantGetToChangeNothing(t)
	})
	t.Run("the benchmark, with the profile", func(t *testing.T) { s.wantRemaining(t, remainWithProfile) })
	t.Run("it refuses what it should, and runs the rest", func(t *testing.T) {
		wantIn(t, sh(t, master, `! kubectl run wild --image busybox:lab 2>&1
! kubectl create service clusterip open --tcp 80 --dry-run=client -o json | sed 's/"spec": {/&"externalIPs": ["192.0.2.1"],/' | kubectl create -f - 2>&1
kubectl auth can-i list secrets --as nobody || true`), `violates PodSecurity "restricted`, "external IPs is denied", "\nno")
		sh(t, master, `echo "$1" | kubectl apply -f -; grep -q '"name":"tame"' /var/log/kube-audit/audit-log.json`, restrictedPod)
		holds(t, master, resolves)
	})
	t.Run("pods keep their policies when the CNI cache is emptied", func(t *testing.T) {
		const ties = "nft list table bridge sealer-policy | grep -o 'veth[0-9a-f]*' | sort -u"
		before := sh(t, worker, ties)
		sh(
			t,
			worker,
			"systemctl stop sealer-node; rm -f /var/lib/cni/results/*; nft delete table bridge sealer-policy; systemctl start sealer-node",
		)
		holds(t, worker, `test -n "$1" && test "$(`+ties+`)" = "$1"`, before)
		holds(t, master, resolves)
	})
	stage(t, "a master joins, and what its etcd loses comes back", func(t *testing.T) {
		s.masters = both.masters
		s.change(t)
		wantEtcdUser(t, second, "etcd")
		ids := sh(t, second, "id etcd; userdel etcd; chown -R 0:0 /var/lib/etcd")
		holds(t, second, `test "$(id etcd)" = "$1"`, ids)
		wantEtcdUser(t, second, "etcd")
		s.awaitReady(t)
	})
	stage(t, "a backup is restored", func(t *testing.T) {
		s.rollsBack(t)
		wantEtcdUser(t, master, "etcd")
		wantEtcdUser(t, second, "etcd")
	})
	stage(t, "recover rebuilds etcd from one member", func(t *testing.T) {
		sh(t, second, "systemctl stop sealer-agent; rm -r /var/lib/etcd/member; kill -9 $(pgrep -x etcd); systemctl start sealer-agent")
		s.awaitHostError(t, second, "sealer-seed recover")
		s.seed(t, "recover", "--yes")
		wantOneEtcd(t, s.masters)
		wantEtcdUser(t, master, "etcd")
		wantEtcdUser(t, second, "etcd")
	})
	stage(t, "the profile is turned off", func(t *testing.T) {
		s.edit(t, "profile: none")
		s.expect(t, 2, apply, "turn the profile cis off", "add --prune")
		s.seed(t, prune...)
		wantEtcdUser(t, master, "root")
		sh(t, master, "kubectl get secret kept; kubectl run wild --image busybox:lab --dry-run=server")
		s.wantRemaining(t, remainByDefault)
	})
	stage(t, "delete takes the user away", func(t *testing.T) {
		s.change(t, "profile: cis")
		s.seed(t, "delete", "--yes")
		for _, h := range s.masters {
			sh(t, h, dropOldAccounts)
		}
		both.wantInventory(t, pristine)
	})
}
