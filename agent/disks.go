package agent

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// emptyStore stands in while the image store's disk is not mounted, so that the agent still reports and votes.
	emptyStore = "/run/sealer-empty-store"
	// A disk with less than fullBelow bytes free counts as full.
	fullBelow = 16 << 20
	// Free space is reported in steps, so that a host's report seldom changes.
	freeSpaceStep = 256 << 20
)

var errDiskChanged = errors.New("the disk of the image store has come or gone, so the agent starts afresh")

func (a *Agent) storeDiskIsAway() bool {
	return host.Local.CheckMounts(a.membership.Load().DataRoot.Store()) != nil
}

func (a *Agent) openStore(machine *host.Host) (err error) {
	dir := a.membership.Load().DataRoot.Store()
	a.storeIsAway = a.storeDiskIsAway()
	if a.storeIsAway {
		dir = emptyStore
	} else if err := errors.Join(os.RemoveAll(emptyStore), machine.Claim(filepath.Dir(dir))); err != nil {
		return err
	}
	a.store, err = image.Open(dir)
	return err
}

// diskSpace gives the FullDisk and EtcdDiskFree of a report. A directory that is not there yet is not full.
func diskSpace(p plan.Plan, freeIn func(dir string) (int64, error)) (full string, besideEtcd int64) {
	for _, dir := range append(p.DataDirs(), plan.AgentDir) {
		free, err := freeIn(dir)
		if err == nil && free < fullBelow {
			full = dir
		}
		if dir == p.DataRoot.Etcd() {
			besideEtcd = free / freeSpaceStep * freeSpaceStep
		}
	}
	return full, besideEtcd
}
