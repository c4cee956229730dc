package cli

import (
	"context"

	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func (p *program) addVolumeCalls() {
	serve(p, api.CallHostVolumes, func(context.Context, api.None) ([]plan.LocalVolume, error) { return nodeservices.HostVolumes() })
	serve(p, api.CallClusterVolumes, func(ctx context.Context, _ api.None) ([]plan.LocalVolume, error) {
		return nodeservices.ClusterVolumes(ctx)
	})
}
