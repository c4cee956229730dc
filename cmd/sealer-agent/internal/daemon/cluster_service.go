package daemon

import (
	"context"

	"github.com/sealer-seed/sealer/transport/api"
)

// clusterService stands in for the coordinator's, which does not exist until the host is enrolled.
type clusterService struct {
	api.UnimplementedClusterServer
	*daemon
}

func delegate[Request, Response any](
	ctx context.Context,
	d *daemon,
	method func(api.ClusterServer, context.Context, Request) (*Response, error),
	request Request,
) (*Response, error) {
	c, err := d.coordinator()
	if err != nil {
		return nil, err
	}
	return method(c.Cluster(), ctx, request)
}

func (s clusterService) View(ctx context.Context, request *api.ViewRequest) (*api.ViewResponse, error) {
	return delegate(ctx, s.daemon, api.ClusterServer.View, request)
}

func (s clusterService) Apply(ctx context.Context, request *api.ApplyRequest) (*api.ApplyResponse, error) {
	return delegate(ctx, s.daemon, api.ClusterServer.Apply, request)
}

func (s clusterService) Admit(ctx context.Context, request *api.AdmitRequest) (*api.Enrolment, error) {
	return delegate(ctx, s.daemon, api.ClusterServer.Admit, request)
}

func (s clusterService) Pause(ctx context.Context, request *api.PauseRequest) (*api.PauseResponse, error) {
	return delegate(ctx, s.daemon, api.ClusterServer.Pause, request)
}
