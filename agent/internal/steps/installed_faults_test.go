package steps

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func TestAControllerThatCrashesOutsideAChangeFailsTheHost(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Crashing = plan.SchedulerPod
		_ = n.wantError("kube-scheduler fails its own probe")
	})
}

func TestServicesDoNotStartWithoutTheDiskOfTheirData(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Disks = []string{"/var/lib/etcd"}
		n.converge()
		for _, unit := range []units.Unit{units.Containerd, units.Kubelet} {
			if got := n.Text(unit.Path() + ".d/10-sealer-mounts.conf"); !strings.Contains(got, `ExecStartPre=/usr/bin/mountpoint "/var/lib/etcd"`) {
				n.t.Errorf("%s has the drop-in %q", unit.Name, got)
			}
		}
	})
}
