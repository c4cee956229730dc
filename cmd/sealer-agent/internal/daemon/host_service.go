package daemon

import (
	"bufio"
	"context"
	"net"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

type hostService struct {
	api.UnimplementedHostServer
	*daemon
}

func (s hostService) Describe(context.Context, *api.DescribeRequest) (*api.DescribeResponse, error) {
	response := &api.DescribeResponse{AgentId: s.identity.ID, PublicKey: s.identity.Key.Public}
	if m := s.member.Load(); m != nil {
		response.ClusterId, response.ClusterName = m.agent.Mesh().MemberList().ClusterID, m.agent.ClusterName()
		response.ReportJson, response.HostJson = api.Encode(m.agent.Report()), api.Encode(m.agent.Host())
	}
	return response, nil
}

func (s hostService) Claim(_ context.Context, request *api.ClaimRequest) (*api.ClaimResponse, error) {
	initialMembers, err := api.Decode[[]plan.Host](request.GetInitialMembersJson())
	if err != nil {
		return nil, err
	}
	s.enrolling.Lock()
	defer s.enrolling.Unlock()
	info, err := agent.Identify()
	if err != nil {
		return nil, err
	}
	if info.ClusterID != "" {
		return nil, status.Errorf(codes.AlreadyExists, "this host was just claimed for the cluster %s", info.ClusterName)
	}
	enrolment, err := coordinator.Claim(
		raftDir,
		request.GetClusterName(),
		initialMembers,
		&api.AdmitRequest{AgentId: s.identity.ID, PublicKey: s.identity.Key.Public},
	)
	if err != nil {
		return nil, err
	}
	enrolment.DataRoot = request.GetDataRoot()
	return &api.ClaimResponse{ClusterId: enrolment.GetClusterId()}, s.enrolLocked(enrolment)
}

func (s hostService) Enrol(_ context.Context, enrolment *api.Enrolment) (*api.EnrolResponse, error) {
	s.enrolling.Lock()
	defer s.enrolling.Unlock()
	return &api.EnrolResponse{}, s.enrolLocked(enrolment)
}

func (d *daemon) enrolLocked(enrolment *api.Enrolment) error {
	if err := agent.Enrol(d.identity, enrolment); err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	if m := d.member.Load(); m != nil {
		// A host that was away while all masters changed, or the old keys were retired, has no other way to learn of the new ones.
		_ = m.agent.Adopt(enrolment) // most often it is no newer
		return nil
	}
	err := d.activate()
	if err != nil {
		d.start(func(context.Context) error { return err })
	}
	return err
}

func (s hostService) Bootstrap(ctx context.Context, _ *api.BootstrapRequest) (*api.BootstrapResponse, error) {
	c, err := s.coordinator()
	if err != nil {
		return nil, err
	}
	return &api.BootstrapResponse{}, c.Bootstrap(ctx)
}

func (s hostService) Backup(request *api.BackupRequest, stream api.Host_BackupServer) error {
	c, err := s.coordinator()
	if err != nil {
		return err
	}
	pieces := bufio.NewWriterSize(backupStream{stream}, 256<<10)
	gaps, err := c.Backup(stream.Context(), pieces, request)
	if err == nil {
		err = pieces.Flush()
	}
	if err != nil {
		return err
	}
	return stream.Send(&api.BackupResponse{Gaps: gaps})
}

type backupStream struct{ api.Host_BackupServer }

func (s backupStream) Write(p []byte) (int, error) {
	return len(p), s.Send(&api.BackupResponse{Data: p})
}

func (s hostService) History(context.Context, *api.HistoryRequest) (*api.HistoryResponse, error) {
	c, err := s.coordinator()
	if err != nil {
		return nil, err
	}
	return &api.HistoryResponse{EventsJson: api.Encode(c.Events())}, nil
}

func (hostService) Tunnel(stream api.Host_TunnelServer) error {
	conn, err := new(net.Dialer).DialContext(stream.Context(), "tcp", plan.APIProxy().String())
	if err != nil {
		return status.Errorf(codes.Unavailable, "its API proxy does not answer: %v", err)
	}
	defer conn.Close()
	// This tells the seed that it need try no other host.
	if err := stream.Send(&api.TunnelData{}); err != nil {
		return err
	}
	return api.Splice(conn, stream)
}

func (d *daemon) coordinator() (*coordinator.Coordinator, error) {
	if m := d.member.Load(); m != nil && m.coordinator != nil {
		return m.coordinator, nil
	}
	return nil, status.Error(codes.FailedPrecondition, "this host is not a master")
}
