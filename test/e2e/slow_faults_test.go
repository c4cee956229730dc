//go:build e2e && (chaos || bench)

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/test/lab"
)

// slowFaults take too long for `make test`.
var slowFaults = []fault{
	{"the leader's etcd data lost", 2 * time.Minute, func(t *testing.T, v *victim) func() {
		leader, before := v.leader(t), wantOneEtcd(t, v.masters)
		sh(t, leader, "rm -r /var/lib/etcd/member; kill -9 $(pgrep -x etcd)")
		return func() { v.awaitNewEtcdMember(t, leader, before) }
	}},
	{"a master reboots", 90 * time.Second, func(t *testing.T, v *victim) func() {
		powerCycle(t, v.master)
		return func() { v.awaitKubelets(t, v.master) }
	}},
	{"all hosts lose power", 90 * time.Second, func(t *testing.T, v *victim) func() {
		powerCycle(t, v.hosts()...)
		return func() { v.awaitKubelets(t, v.hosts()...) }
	}},
	{"certificates expired while all hosts were off", 90 * time.Second, func(t *testing.T, v *victim) func() {
		yesterday := time.Now().AddDate(0, 0, -1)
		for _, h := range v.hosts() {
			sh(t, h, "systemctl stop sealer-agent")
			v.age(t, h, kubeletCertificate, "ca", yesterday)
			v.age(t, h, "/var/lib/sealer/node/pod-network/client.pem", "ca", yesterday)
		}
		for _, master := range v.masters {
			for path, authority := range controlPlaneCertificates {
				v.age(t, master, "/etc/kubernetes/"+path, authority, yesterday)
			}
		}
		powerCycle(t, v.hosts()...)
		return func() {
			v.awaitKubelets(t, v.hosts()...)
			awaitRenewal(t, v.master)
		}
	}},
}

// partition cuts a host off from the site's other hosts, but not from the laptop.
func (s *site) partition(t *testing.T, h *lab.Host) (mend func()) {
	t.Helper()
	sh(
		t,
		h,
		`nft "table ip cut { chain in { type filter hook input priority -300; ip saddr { $1 } drop; }; chain out { type filter hook output priority -300; ip daddr { $1 } drop; }; }"`,
		addresses(except(s.hosts(), h)),
	)
	return func() { sh(t, h, "nft delete table ip cut") }
}

// partitionOf cuts a master and a worker off for a while.
func partitionOf(length time.Duration) fault {
	return fault{"a partition of " + length.String() + " ends", time.Minute, func(t *testing.T, v *victim) func() {
		members := wantOneEtcd(t, v.masters)
		mendMaster, mendWorker := v.partition(t, v.master), v.partition(t, v.worker)
		time.Sleep(length)
		mendMaster()
		mendWorker()
		return func() {
			v.awaitKubelets(t, v.master, v.worker)
			if after, err := etcdVoters(t, v.bystander()); err != nil || !slices.Equal(after, members) {
				t.Fatalf("silence changed etcd's members from %v to %v: %v", members, after, err)
			}
		}
	}}
}
