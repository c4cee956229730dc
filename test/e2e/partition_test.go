//go:build e2e && (chaos || bench)

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/test/lab"
)

// partition cuts a host off from the site's other hosts, but not from the laptop.
func (s *site) partition(t *testing.T, h *lab.Host) (mend func()) {
	t.Helper()
	sh(t, h, `nft "table ip cut { chain in { type filter hook input priority -300; ip saddr { $1 } drop; }; chain out { type filter hook output priority -300; ip daddr { $1 } drop; }; }"`,
		addresses(except(s.hosts(), h)))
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
