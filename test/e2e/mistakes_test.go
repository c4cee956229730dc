//go:build e2e && chaos

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// TestMistakes makes an operator's mistakes on a cluster of one master, where they cost most. Each stage can run alone.
func TestMistakes(t *testing.T) {
	s := newSite(t, "oops", 1, 1)
	master, worker := s.masters[0], s.workers[0]
	const mountDisk = "mkdir -p /var/disk /data; mount --bind /var/disk /data"
	sh(t, master, mountDisk)
	sh(t, worker, mountDisk)
	declare := func(t *testing.T, components ...string) {
		components = append(components, `etcd: {extraArgs: {quota-backend-bytes: "33554432"}}`)
		s.declare(t, "dataRoot: /data/k8s", "kubernetes: {"+strings.Join(components, ", ")+"}")
	}
	declare(t)
	s.seed(t, apply...)

	for _, mistake := range []struct{ name, setting, cause string }{
		{"a kubelet that exits", "kubelet: {extraArgs: {system-reserved: memory=256Gi}}", "invalid Node Allocatable configuration"},
		{"an API server that exits", "apiServer: {extraArgs: {request-timeout: soon}}", "invalid duration"},
		{"an API server that fails its probes", `apiServer: {extraArgs: {anonymous-auth: "false"}}`, "401 Unauthorized"},
		{"a kubelet with no serving certificate", `kubelet: {extraArgs: {rotate-server-certificates: "true"}}`, "tls: internal error"},
	} {
		stage(t, mistake.name+" is rolled back", func(t *testing.T) {
			kubelet := sh(t, worker, "pgrep -x kubelet")
			declare(t, mistake.setting)
			s.expect(t, 1, apply, "back on its old settings", mistake.cause)
			if s.status(t).Ready {
				t.Error("the cluster is called ready")
			}
			sh(t, master, "kubectl -n kube-system logs --tail 1 -l component=kube-apiserver")
			wantOutput(t, worker, "pgrep -x kubelet", kubelet)
			declare(t)
			s.seed(t, apply...)
		})
	}

	stage(t, "a worker cannot have its taint removed", func(t *testing.T) {
		sh(
			t,
			master,
			`kubectl taint node "$1" quarantine=x:NoSchedule; kubectl label node "$2" node-role.kubernetes.io/control-plane-`,
			worker.Name,
			master.Name,
		)
		feed(t, master, sh(t, worker, "cat "+kubeletCertificate), "cat >/root/worker.pem")
		sh(
			t,
			master,
			`kubectl --kubeconfig /dev/null --server https://127.0.0.1:6444 --certificate-authority /etc/kubernetes/pki/ca.crt --client-certificate /root/worker.pem --client-key /root/worker.pem \
annotate --overwrite node "$1" 'sealer.aliyun.com/marks.v1={"taints":[{"key":"quarantine","effect":"NoSchedule"}]}'
kubectl label node "$2" node.kubernetes.io/exclude-from-external-load-balancers-`,
			worker.Name,
			master.Name,
		)
		// The leader has seen the annotation once it has put back a label that went later.
		holds(t, master, `kubectl get node "$1" --show-labels | grep control-plane= | grep exclude-from`, master.Name)
		sh(t, master, `kubectl taint node "$1" quarantine-`, worker.Name)
	})

	stage(t, "a full etcd is named, and takes writes again once there is room", func(t *testing.T) {
		// The first alarms may be cleared at once, since defragmenting makes some room. So this writes until the refusals last.
		sh(t, master, `head -c 900k /dev/urandom >/root/ballast; refused=0
for i in $(seq 200); do
	if kubectl create secret generic ballast-$i --from-file /root/ballast 2>&1; then refused=0; else refused=$((refused + 1)); sleep 1; fi
	[ $refused -lt 15 ] || exit 0
done; exit 1`)
		eventually(t, "status names the alarm", func() error {
			if status := s.status(t); status.Ready || !strings.Contains(fmt.Sprint(status.Failure), "etcd is full") {
				return fmt.Errorf("ready is %t, and the failure %v", status.Ready, status.Failure)
			}
			return nil
		})
		sh(t, master, "kubectl delete secrets --all")
		s.awaitReady(t)
		sh(t, master, "kubectl create configmap afterwards")
		s.expect(t, 0, []string{"events"}, "defragmented the etcd member", "cleared etcd's NOSPACE alarm")
	})

	stage(t, "damaged state files come back, or are named", func(t *testing.T) {
		sh(
			t,
			worker,
			"cd /var/lib/sealer; systemctl stop sealer-agent; truncate -s 0 identity.json membership.json journal.json plan.json; systemctl start sealer-agent",
		)
		holds(t, worker, "cd /var/lib/sealer; test -s plan.json -a -s identity.json -a -s membership.json -a -s journal.json")
		s.awaitReady(t)
		sh(
			t,
			worker,
			"cd /var/lib/sealer; systemctl stop sealer-agent; cp identity.json /root; truncate -s 0 identity.json*; systemctl start --no-block sealer-agent",
		)
		s.awaitHostError(t, worker, "identity.json: it is damaged")
		s.seed(t, "get")
		sh(t, worker, "cp /root/identity.json /var/lib/sealer")
		s.awaitReady(t)
	})

	stage(t, "a master that boots without its disk waits for it", func(t *testing.T) {
		members := wantOneEtcd(t, s.masters)
		powerCycle(t, master)
		s.awaitHostError(t, master, "is not mounted at /data")
		wantOutput(t, master, "ls -A /data; pgrep -l 'kubelet|containerd' || true", "")
		sh(t, master, mountDisk)
		s.awaitReady(t)
		if after := wantOneEtcd(t, s.masters); after[0] != members[0] {
			t.Errorf("the member %s has become %s", members[0], after[0])
		}
	})
}
