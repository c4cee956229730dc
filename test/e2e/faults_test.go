//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/test/lab"
)

// fault is something that heals with no command from the laptop.
type fault struct {
	name string
	// goal is what `make bench` compares the time to heal with.
	goal time.Duration
	// inflict returns as the fault strikes or, if it lasts, ends. What it returns waits until the damage is undone.
	inflict func(t *testing.T, v *victim) (await func())
}

var faults = []fault{
	{"kubelet and containerd stopped and disabled", 30 * time.Second, func(t *testing.T, v *victim) func() {
		damage(t, v.worker, "systemctl disable --now kubelet containerd sealer-node 2>&1")
		return func() {
			holds(t, v.worker, `for unit in kubelet containerd sealer-node; do systemctl is-active $unit; systemctl is-enabled $unit; done`)
			v.awaitKubelets(t, v.worker)
		}
	}},
	{"binaries, units, manifests and settings deleted or changed", 30 * time.Second, func(t *testing.T, v *victim) func() {
		const digest = `cd /; cat usr/local/bin/kubelet usr/local/bin/sealer-agent opt/cni/bin/bridge etc/systemd/system/kubelet.service etc/containerd/config.toml \
etc/cni/net.d/* etc/kubernetes/manifests/* var/lib/kubelet/config.yaml var/lib/sealer/node/services.json proc/sys/net/ipv4/ip_forward | cksum
iptables -t nat -S FLANNEL-POSTRTG; iptables -S FORWARD | grep FLANNEL`
		before := sh(t, v.master, digest)
		damage(t, v.master, `rm /usr/local/bin/kubelet /usr/local/bin/sealer-agent /etc/kubernetes/manifests/kube-scheduler.yaml /etc/cni/net.d/*
for file in /opt/cni/bin/bridge /etc/systemd/system/kubelet.service /etc/containerd/config.toml /var/lib/kubelet/config.yaml /var/lib/sealer/node/services.json; do echo broken >$file; done
echo 0 >/proc/sys/net/ipv4/ip_forward; iptables -t nat -F FLANNEL-POSTRTG; iptables -D FORWARD -m comment --comment 'flanneld forward' -j FLANNEL-FWD`)
		return func() {
			holds(t, v.master, `test "$(`+digest+`)" = "$1"; pgrep kube-scheduler`, before)
			v.awaitKubelets(t, v.master)
		}
	}},
	{"container images collected and a blob corrupt", time.Minute, func(t *testing.T, v *victim) func() {
		const list = "ctr -n k8s.io images list -q | grep -v sha256: | sort"
		before := sh(t, v.worker, list)
		damage(
			t,
			v.worker,
			`for blob in $(find /var/lib/sealer/store/blobs -type f -size +500k); do printf rot | dd of=$blob bs=1 seek=4096 conv=notrunc 2>&1; done
ctr -n k8s.io images remove --sync $(ctr -n k8s.io images list -q)`,
		)
		return func() {
			holds(t, v.worker, `test "$(`+list+`)" = "$1"; test -z "$(ls /var/lib/sealer/store/partial)"
cd /var/lib/sealer/store/blobs/sha256; for blob in *; do echo "$blob  $blob"; done | sha256sum --check --quiet`, before)
		}
	}},
	{"kubeadm reset on a worker", time.Minute, func(t *testing.T, v *victim) func() {
		sh(t, v.worker, "kubeadm reset --force 2>&1")
		return func() { v.awaitKubelets(t, v.worker) }
	}},
	{"a Node deleted", time.Minute, func(t *testing.T, v *victim) func() {
		sh(t, v.master, `kubectl delete node "$1"`, v.worker.Name)
		return func() { holds(t, v.master, `kubectl wait --for condition=Ready --timeout 5s "node/$1"`, v.worker.Name) }
	}},
	{"a kubelet certificate expired", time.Minute, func(t *testing.T, v *victim) func() {
		v.age(t, v.worker, kubeletCertificate, "ca", time.Now().Add(-time.Hour))
		sh(t, v.worker, "systemctl restart kubelet")
		return func() { v.awaitKubelets(t, v.worker) }
	}},
	{"certificates near their end", time.Minute, func(t *testing.T, v *victim) func() {
		scheduler := sh(t, v.master, "pgrep kube-scheduler")
		for path, authority := range controlPlaneCertificates {
			v.age(t, v.master, "/etc/kubernetes/"+path, authority, time.Now().AddDate(0, 0, 10))
		}
		return func() {
			awaitRenewal(t, v.master)
			holds(t, v.master, `running=$(pgrep kube-scheduler); test "$running" != "$1"`, scheduler)
		}
	}},
	{"kubeadm reset on a master", 2 * time.Minute, func(t *testing.T, v *victim) func() {
		before := wantOneEtcd(t, v.masters)
		sh(t, v.master, "kubeadm reset --force 2>&1")
		return func() { v.awaitNewEtcdMember(t, v.master, before) }
	}},
	{"the leader's etcd data corrupt", 2 * time.Minute, func(t *testing.T, v *victim) func() {
		leader, before := v.leader(t), wantOneEtcd(t, v.masters)
		sh(
			t,
			leader,
			`cd /var/lib/etcd/member; touch corrupt; etcd=$(pgrep -x etcd); kill -STOP $etcd; dd if=/dev/zero of=snap/db bs=64k count=1 conv=notrunc 2>&1; kill -9 $etcd`,
		)
		return func() {
			v.awaitNewEtcdMember(t, leader, before)
			sh(t, leader, "ls /var/lib/etcd/aside-*/corrupt")
		}
	}},
}

// damage runs a script while the host's agent is frozen. A repair in the middle of it would make its later commands fail.
func damage(t *testing.T, h *lab.Host, script string) {
	t.Helper()
	sh(t, h, `agent=$(systemctl show --value --property MainPID sealer-agent); kill -STOP $agent; trap 'kill -CONT $agent' EXIT
`+script)
}

func powerCycle(t *testing.T, hosts ...*lab.Host) {
	t.Helper()
	for _, power := range []func(*lab.Host, context.Context) error{(*lab.Host).PowerOff, (*lab.Host).PowerOn} {
		var switches errgroup.Group
		for _, h := range hosts {
			switches.Go(func() error { return power(h, t.Context()) })
		}
		check(t, switches.Wait())
	}
}

// suffer returns how long the cluster took to be ready again. It then sees that pods talk and that no write is lost.
func (v *victim) suffer(t *testing.T, f fault) time.Duration {
	await := f.inflict(t, v)
	struck := time.Now()
	await()
	v.awaitReady(t)
	took := time.Since(struck)
	t.Logf("healed in %s", took.Round(time.Second))
	wantPodsTalk(t, v.bystander(), v.workers[0].Name, v.workers[1].Name)
	wantOneEtcd(t, v.masters)
	v.wantEveryWrite(t)
	return took
}
