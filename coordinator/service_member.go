package coordinator

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

const (
	longestWatch = 30 * time.Second
	// maxReportBytes keeps one host from making the cluster's status too large to read.
	maxReportBytes = 32 << 10
)

var errNoCAs = status.Error(codes.Unavailable, "this master does not hold Kubernetes' CAs yet")

// memberService answers any agent, about itself only: the subject of each call is
// the certificate that it came with.
type memberService struct {
	api.UnimplementedMemberServer
	*Coordinator
}

func (s memberService) Watch(ctx context.Context, request *api.WatchRequest) (*api.WatchResponse, error) {
	caller, _ := mesh.Caller(ctx)
	heldPlan, planErr := api.Decode[plan.Stamp](request.GetPlanStampJson())
	heldMemberList, listErr := api.Decode[plan.Stamp](request.GetMemberListStampJson())
	if err := cmp.Or(planErr, listErr); err != nil {
		return nil, err
	}
	return s.awaitNews(ctx, &api.AdmitRequest{AgentId: caller.ID, PublicKey: request.GetPublicKey()}, heldPlan, heldMemberList)
}

// awaitNews returns what is newer than an agent holds, or after a while nothing.
func (c *Coordinator) awaitNews(
	ctx context.Context,
	agent *api.AdmitRequest,
	heldPlan, heldMemberList plan.Stamp,
) (_ *api.WatchResponse, err error) {
	id := agent.GetAgentId()
	ctx, cancel := context.WithTimeout(ctx, longestWatch)
	defer cancel()
	for {
		current, members, outdated := c.machine.watchFor(id)
		response := &api.WatchResponse{}
		if p, ok := current.State.Plans[id]; ok && p.Stamp.Compare(heldPlan) > 0 {
			response.PlanJson = api.Encode(p)
		}
		if members.HasNewsFor(id, heldMemberList) {
			if response.SignedMemberList, err = current.BootstrapSecrets.CA.SignMemberList(members.MemberListFor(id)); err != nil {
				return nil, err
			}
			if current.State.Keys.Trust[plan.AgentCA] != nil {
				h, _ := current.State.Spec.Host(id)
				// An agent that is refused keeps its keys, and the rotation names it.
				response.Enrolment, _ = current.BootstrapSecrets.admit(members.MemberListFor(id), h, agent)
			}
		}
		hasNews := response.PlanJson != nil || response.SignedMemberList != nil
		if hasNews || !sleep.UntilWoken(ctx, outdated) {
			return response, nil
		}
	}
}

func (s memberService) Report(ctx context.Context, request *api.ReportRequest) (*api.ReportResponse, error) {
	caller, _ := mesh.Caller(ctx)
	return s.relay(ctx, &api.RelayRequest{AgentId: caller.ID, ReportJson: request.GetReportJson()}, false)
}

func (s memberService) Credential(ctx context.Context, request *api.CredentialRequest) (*api.CredentialResponse, error) {
	caller, _ := mesh.Caller(ctx)
	kubernetes, err := s.signerFor(request)
	if err != nil {
		return nil, err
	}
	cert, err := s.issueForHost(kubernetes, caller, request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &api.CredentialResponse{Cert: cert}, nil
}

func (c *Coordinator) relay(ctx context.Context, request *api.RelayRequest, passedOn bool) (*api.ReportResponse, error) {
	if size := len(request.GetReportJson()); size > maxReportBytes {
		return nil, status.Errorf(codes.InvalidArgument, "the report takes %d bytes, and the limit is %d", size, maxReportBytes)
	}
	return onLeader(ctx, c, passedOn, api.Master_Relay_FullMethodName, request, (*leaderTerm).takeReport)
}

func (t *leaderTerm) takeReport(request *api.RelayRequest) (*api.ReportResponse, error) {
	report, err := api.Decode[plan.Report](request.GetReportJson())
	if err != nil {
		return nil, err
	}
	t.hear(request.GetAgentId(), report)
	committed := t.State().Plans[request.GetAgentId()].Stamp
	return &api.ReportResponse{Behind: committed.Compare(report.Stamp) > 0}, nil
}
