package coordinator

import (
	"context"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

func (s clusterService) Drift(ctx context.Context, request *api.DriftRequest) (*api.DriftResponse, error) {
	return forOperator(
		ctx,
		s,
		api.Cluster_Drift_FullMethodName,
		request,
		func(t *leaderTerm, _ *api.DriftRequest) (*api.DriftResponse, error) {
			asked, err := api.Decode[[]plan.Drift](request.GetMendJson())
			if err != nil {
				return nil, err
			}
			if len(asked) > 0 && t.held() {
				return nil, errHeld
			}
			report, err := t.drift.Answer(ctx, asked, request.GetBy())
			return &api.DriftResponse{ReportJson: api.Encode(report)}, err
		},
	)
}

func (t *leaderTerm) NoteDrift(found map[planner.Addon][]plan.Drift) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drifted = found
}
