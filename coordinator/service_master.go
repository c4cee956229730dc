package coordinator

import (
	"context"

	"github.com/sealer-seed/sealer/transport/api"
)

// masterService answers other masters; the mesh lets no worker call it.
type masterService struct {
	api.UnimplementedMasterServer
	*Coordinator
}

func (s masterService) Establish(ctx context.Context, request *api.EstablishRequest) (*api.EstablishResponse, error) {
	return onLeader(ctx, s.Coordinator, true, api.Master_Establish_FullMethodName, request, (*leaderTerm).establish)
}

func (s masterService) Relay(ctx context.Context, request *api.RelayRequest) (*api.ReportResponse, error) {
	return s.relay(ctx, request, true)
}

func (s masterService) CAs(context.Context, *api.CAsRequest) (*api.CAsResponse, error) {
	kubernetes, err := s.Coordinator.CAs()
	return &api.CAsResponse{KubernetesJson: api.Encode(kubernetes)}, err
}
