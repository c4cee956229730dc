package steps

import (
	"io/fs"

	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// privateFiles is false in the plans of a cluster that has yet to take that default. It changes in a rollout slot, since a new
// mode restarts the kubelet.
func (j job) privateFiles() bool {
	kubelet, _ := plan.InputOf[plan.KubeletInput](j.plan, plan.StartKubelet)
	return kubelet.PrivateFiles
}

// settingsMode is that of the kubelet's and the pod network's settings.
func (j job) settingsMode() fs.FileMode {
	if j.privateFiles() {
		return 0o600
	}
	return 0o644
}

func (j job) kubeletUnit() units.Unit {
	unit := units.Kubelet
	unit.Private = j.privateFiles()
	return unit
}

// closeEtcdDirectory matters where the directory was there before, as the root of a disk is.
func (j job) closeEtcdDirectory() error {
	if !j.privateFiles() {
		return nil
	}
	return j.closeDirectory(j.plan.DataRoot.Etcd())
}
