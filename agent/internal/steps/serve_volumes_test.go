package steps

import (
	"os"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

func (n *node) withVolumes(enabled bool, path string) *node {
	n.spec.Storage.Local = plan.LocalStorage{Enabled: enabled, Path: path}
	n.replan(false)
	return n
}

func (n *node) servedVolumes() *nodeservices.Volumes {
	config, err := nodeservices.Load(n.Path(plan.NodeServices))
	must(n.t, err)
	return config.Volumes
}

var (
	volumesOnAMaster = scenario{"a master gets local volumes", func(t *testing.T) *node {
		return installed(t, "m1").withVolumes(true, "")
	}, func(n *node) {
		n.wantChanges("restart")
		if got := n.servedVolumes(); got.Path != "/var/lib/sealer-volumes" || got.ProvisionerKubeconfig != plan.AdminConfig {
			n.t.Errorf("serves %+v", got)
		}
	}}

	volumesOnAWorker = scenario{"a worker gets another path for volumes", func(t *testing.T) *node {
		return installed(t, "w1").withVolumes(true, "").converge().withVolumes(true, "/data/volumes")
	}, func(n *node) {
		if got := n.servedVolumes(); got.Path != "/data/volumes" || got.ProvisionerKubeconfig != "" {
			n.t.Errorf("serves %+v", got)
		}
	}}

	volumesTurnedOff = scenario{"local volumes are turned off", func(t *testing.T) *node {
		return installed(t, "w1").withVolumes(true, "").converge().withVolumes(false, "")
	}, func(n *node) {
		if got := n.servedVolumes(); got != nil {
			n.t.Errorf("serves %+v", got)
		}
	}}
)

func TestAPlanThatABarrierCutsShortLeavesVolumesOn(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.withVolumes(true, "").converge()
		n.plan.Steps, n.plan.Awaits = n.plan.Steps[:n.indexOf(plan.ServeAPIProxy)+1], plan.BarrierAPI
		if n.converge().servedVolumes() == nil {
			n.t.Error("they are off")
		}
	})
}

func TestAMasterThatBecomesAWorkerStopsProvisioningBeforeItsStepComes(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		config, err := nodeservices.Load(n.withVolumes(true, "").converge().Path(plan.NodeServices))
		must(n.t, err)
		config.Volumes.ProvisionerKubeconfig = plan.AdminConfig
		asMaster, err := config.Encode()
		must(n.t, err)
		n.Put(plan.NodeServices, string(asMaster))
		n.plan.Steps, n.plan.Awaits = n.plan.Steps[:n.indexOf(plan.ServeAPIProxy)+1], plan.BarrierAPI
		if got := n.converge().servedVolumes(); got == nil || got.ProvisionerKubeconfig != "" {
			n.t.Errorf("serves %+v", got)
		}
	})
}

func TestAnUninstallRemovesThePathForVolumesOnlyIfItHasNone(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		const data, unused = "/var/lib/sealer-volumes/pvc-1_default_db/data/rows", "/data/volumes"
		n.withVolumes(true, "").converge().withVolumes(true, unused).converge()
		n.Put(data, "kept")
		must(n.t, os.MkdirAll(n.Path(unused), 0o755))
		must(n.t, teardown.RemoveOwned(n.agent.Host))
		n.wantFile(data, "kept")
		if n.Exists("/data") {
			n.t.Error("/data is left")
		}
	})
}

func TestAPathForVolumesThatAnUninstallWouldEmptyIsRefused(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		must(n.t, os.Symlink(n.Path("/var/lib/kubelet"), n.Path("/disk")))
		_ = n.withVolumes(true, "/disk/volumes").wantError("/disk/volumes lies in /var/lib/kubelet")
		if got := n.servedVolumes(); got != nil {
			n.t.Errorf("serves %+v", got)
		}
	})
}

func TestAHostSaysThatItsVolumesDiskIsAway(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		must(n.t, os.Mkdir(n.Path("/data"), 0o755))
		n.Disks = []string{"/data"}
		n.withVolumes(true, "/data/volumes").converge().Disks = nil
		_ = n.wantError("serve-volumes: the disk that held /data/volumes is not mounted at /data")
	})
}
