package nodeservices

import (
	"cmp"
	"context"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/volumes"
	"github.com/sealer-seed/sealer/plan"
)

// Volumes makes and removes the directories of local volumes and, on masters, their PersistentVolumes.
type Volumes = volumes.Config

// CheckVolumesPath fails unless new volumes can be made in a directory. It notes the directory's mount, which must then stay.
func CheckVolumesPath(m host.Machine, dir string) error { return volumes.CheckPath(m, dir) }

// HostVolumes lists the local volumes that this install has made on this host. It needs no API.
func HostVolumes() ([]plan.LocalVolume, error) { return volumes.OnHost(host.Local) }

// ClusterVolumes lists, on a master, the local volumes that the API knows.
func ClusterVolumes(ctx context.Context) ([]plan.LocalVolume, error) {
	return volumes.InCluster(ctx, host.Local.Root, plan.AdminConfig)
}

func (s *services) applyVolumes(ctx context.Context, c Config) {
	v := *cmp.Or(c.Volumes, &Volumes{})
	s.volumesSlot.keep(ctx, c.Volumes != nil, v, atOnce(func(ctx context.Context) error {
		return volumes.ServeHost(ctx, v, s.volumesSlot.log, s.volumesSlot.report)
	}))
	s.provisionerSlot.keep(ctx, v.ProvisionerKubeconfig != "", v, atOnce(func(ctx context.Context) error {
		return volumes.ServeProvisioner(ctx, v, s.provisionerSlot.log, s.provisionerSlot.report)
	}))
}
