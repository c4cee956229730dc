package steps

import (
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func TestADemotionSparesAShareOfBackups(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		archive := plan.DefaultBackup.Dir + "/other.backup"
		n.Put(archive, "an archive")
		n.endWith(plan.FetchLayers, plan.RemoveControlPlane)
		n.clone().converge().wantFile(archive, "")
		n.Disks = []string{plan.DefaultBackup.Dir}
		n.converge().wantFile(archive, "an archive")
	})
}

func TestADemotionTakesOnlyEtcdsDataFromADiskThatWasMountedLater(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		const theirs = "/var/lib/etcd/theirs"
		n.Disks = []string{"/var/lib/etcd"}
		n.Put(theirs, "data")
		n.Put("/var/lib/etcd/aside-20300101T000000.000Z/snap/db", "every Secret")
		n.endWith(plan.FetchLayers, plan.RemoveControlPlane)
		if left := n.converge().List("/var/lib/etcd"); !slices.Equal(left, []string{theirs}) {
			n.t.Errorf("left %v", left)
		}
	})
}

func TestAnUninstallSparesAShareAtADirectoryOfOurs(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		const share = "/var/log/containers"
		n.Disks = []string{share}
		n.Put(share+"/theirs", "data")
		must(n.t, teardown.RemoveOwned(n.agent.Host))
		n.wantFile(share+"/theirs", "data")
	})
}

func TestTheKubeletAndContainerdDoNotStartWithoutTheirDisk(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Disks = []string{"/var/lib/etcd"}
		n.converge()
		for _, unit := range []units.Unit{units.Containerd, units.Kubelet} {
			guard := unit.Path() + ".d/10-sealer-mounts.conf"
			if text := n.Text(guard); !strings.Contains(text, `ExecStartPre=/usr/bin/mountpoint "/var/lib/etcd"`) {
				n.t.Errorf("%s holds %q", guard, text)
			}
		}
	})
}

// The kubelet would go on running pods that the survivor's etcd never had.
func TestAKubeletRestartsOnceAfterARecovery(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.plan.Stamp.Epoch++
		n.converge().converge().wantChanges("restart", units.Kubelet.Name)
		n.restartAgent()
		n.plan.Stamp.Epoch++
		n.plan.LogRebuilds++
		n.converge().wantChanges("restart")
	})
}
