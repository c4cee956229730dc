//go:build e2e

package e2e

import (
	"strconv"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// prunes takes the leader and a worker out of the file, and then puts them back.
func (v *victim) prunes(t *testing.T) {
	leader, worker := v.leader(t), v.workers[2]
	staying := except(v.masters, leader)
	v.declare(t, "masters: {ipList: ["+addresses(staying)+"]}", "nodes: {ipList: ["+addresses(v.workers[:2])+"]}")
	v.expect(t, 2, apply, "add --prune", leader.IP.String(), worker.IP.String())
	v.seed(t, prune...)
	wantReadyNodes(t, v.client(t, ""), 4)
	wantOneEtcd(t, staying)
	for _, h := range []*lab.Host{leader, worker} {
		holds(
			t,
			h,
			`test -z "$(pgrep -l 'kube|etcd|containerd|sealer'; ls -d /etc/kubernetes/pki /var/lib/etcd/member /var/lib/sealer 2>/dev/null)"`,
		)
	}
	holds(t, staying[0], `kubectl get --raw /api --as "system:node:$1" --as-group system:nodes 2>&1 | grep "$2"`,
		worker.Name, plan.RefusalReason)
	// The group of a host that is not revoked gets past authorization, to the admission policy.
	holds(t, staying[0], `printf '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "%s"}}' "$1" |
kubectl create --as "system:node:$1" --as-group system:nodes --as-group "$2" --validate=false --dry-run=server -f - 2>&1 |
grep 'this host was removed from the cluster;'`, worker.Name, plan.HostGroupPrefix+"another")
	wantPodsTalk(t, staying[0], v.workers[0].Name, v.workers[1].Name)

	v.declare(t)
	v.seed(t, apply...)
	wantReadyNodes(t, v.client(t, ""), 6)
	wantOneEtcd(t, v.masters)
	v.wantEveryWrite(t)
}

// restores has the writer rest, since what follows a backup is to be lost.
func (v *victim) restores(t *testing.T) {
	v.provesAMastersArchive(t)
	func() {
		v.writing.Lock()
		defer v.writing.Unlock()
		v.rollsBack(t)
	}()
	wantPodsTalk(t, v.masters[0], v.workers[0].Name, v.workers[1].Name)
	v.wantEveryWrite(t)
}

// rollsBack takes a backup, changes the cluster, and restores the backup on the same hosts.
func (s *site) rollsBack(t *testing.T, flags ...string) {
	master, restore := s.masters[len(s.masters)-1], append([]string{"restore", "--timeout", "15m", "-i", "taken.backup"}, flags...)
	sh(t, master, "kubectl create secret generic kept --from-literal=word=first-of-many")
	wantSecretEncrypted(t, master)
	s.seed(t, "backup", "-o", "taken.backup")
	sh(t, master, "kubectl delete secret kept; kubectl create configmap later; touch /var/lib/etcd/member/before-restore")
	s.expect(t, 2, restore, "needs --yes")
	s.seed(t, append(restore, "--yes")...)
	wantOutput(
		t,
		master,
		"kubectl get secret kept -o jsonpath='{.data.word}' | base64 -d; kubectl get configmap later --ignore-not-found",
		"first-of-many",
	)
	sh(t, master, "ls /var/lib/etcd/aside-*/before-restore")
	wantOneEtcd(t, s.masters)
}

func (v *victim) replacesHosts(t *testing.T) {
	master, worker, before := v.masters[1], v.workers[2], wantOneEtcd(t, v.masters)
	clusterID := v.status(t).ClusterID
	reimage(t, master, clusterID)
	reimage(t, worker, clusterID)
	v.expect(t, 2, apply, "--replace "+master.IP.String(), "--replace "+worker.IP.String())
	v.seed(t, append(apply, "--replace", master.IP.String(), "--replace", worker.IP.String())...)
	v.awaitNewEtcdMember(t, master, before)
	wantOneEtcd(t, v.masters)
	wantReadyNodes(t, v.client(t, ""), 6)
	v.wantEveryWrite(t)
}

// recovers loses one master whole and another's etcd data.
func (v *victim) recovers(t *testing.T) {
	v.expect(t, 1, []string{"recover", "--yes"}, "nothing to recover")
	// A surviving leader still has the lost master's last report, and may begin a replacement that it cannot finish.
	survivor := v.leader(t)
	gone, emptied := except(v.masters, survivor)[0], except(v.masters, survivor)[1]
	clusterID := v.status(t).ClusterID
	revision := func() int {
		number, err := strconv.Atoi(sh(t, survivor, `kubectl create configmap "at-$(date +%s%N)" -o jsonpath='{.metadata.resourceVersion}'`))
		check(t, err)
		return number
	}
	before := revision()
	// A write that has not reached the survivor is lost with the others, so the writer rests.
	v.writing.Lock()
	sh(t, survivor, "kubectl get configmaps; touch /var/lib/etcd/member/before-recover")
	sh(t, emptied, "systemctl stop sealer-agent; rm -r /var/lib/etcd/member; kill -9 $(pgrep -x etcd)")
	reimage(t, gone, clusterID)
	v.writing.Unlock()
	sh(t, emptied, "systemctl start sealer-agent")
	v.awaitHostError(t, emptied, "sealer-seed recover")

	kubelet := sh(t, v.workers[0], "pgrep -x kubelet")
	v.expect(t, 2, []string{"recover"}, "--yes")
	v.expect(t, 0, []string{"recover", "--yes"}, "re-image "+gone.IP.String())
	wantOneEtcd(t, []*lab.Host{emptied, survivor})
	wantOutput(t, survivor, "kubectl get node --ignore-not-found "+gone.Name, "")
	if after := revision(); after < before+1e6 || sh(t, v.workers[0], "pgrep -x kubelet") == kubelet {
		t.Errorf("clients may keep their caches: the revision went from %d to %d, and the kubelet was process %s", before, after, kubelet)
	}
	sh(t, survivor, "ls /var/lib/etcd/aside-*/before-recover /var/lib/sealer/raft-aside-*/raft.db")
	v.seed(t, apply...)
	if after := v.status(t); after.ClusterID != clusterID {
		t.Fatalf("the cluster is now %s", after.ClusterID)
	}
	wantOneEtcd(t, v.masters)
	wantPodsTalk(t, survivor, v.workers[0].Name, v.workers[1].Name)
	v.wantEveryWrite(t)
}
