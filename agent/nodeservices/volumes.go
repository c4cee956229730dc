package nodeservices

import (
	"context"
	"log/slog"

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

func (s *services) applyVolumes(ctx context.Context, c *Volumes) {
	keep := func(slot *slot, wanted bool, serve func(context.Context, Volumes, *slog.Logger, func(error)) error) {
		if !wanted {
			slot.stop()
			return
		}
		slot.ensure(ctx, *c, atOnce(func(ctx context.Context) error { return serve(ctx, *c, slot.log, slot.report) }))
	}
	keep(s.volumesSlot, c != nil, volumes.ServeHost)
	keep(s.provisionerSlot, c != nil && c.ProvisionerKubeconfig != "", volumes.ServeProvisioner)
}
