package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

// clusterService answers the operator, on the leader or through it.
type clusterService struct {
	api.UnimplementedClusterServer
	coordinator func() (*Coordinator, error)
}

// ClusterService is Coordinator.Cluster for a host that may not have a coordinator yet. Each call asks for it anew.
func ClusterService(coordinator func() (*Coordinator, error)) api.ClusterServer {
	return clusterService{coordinator: coordinator}
}

// forOperator is onLeader for a call of the operator's, which another master may have passed on.
func forOperator[Request, Response any](
	ctx context.Context,
	s clusterService,
	method string,
	request Request,
	answer func(*leaderTerm, Request) (*Response, error),
) (*Response, error) {
	c, err := s.coordinator()
	if err != nil {
		return nil, err
	}
	_, passedOn := mesh.Caller(ctx)
	return onLeader(ctx, c, passedOn, method, request, answer)
}

func (s clusterService) View(ctx context.Context, request *api.ViewRequest) (*api.ViewResponse, error) {
	return forOperator(ctx, s, api.Cluster_View_FullMethodName, request, (*leaderTerm).view)
}

func (t *leaderTerm) view(request *api.ViewRequest) (*api.ViewResponse, error) {
	if generation := request.GetSpecGeneration(); generation != 0 {
		spec, err := t.machine.current().specAt(generation)
		return &api.ViewResponse{SpecJson: spec}, err
	}
	state, summary := t.summarize()
	response := &api.ViewResponse{StatusJson: api.Encode(summary)}
	if seen := request.GetSeenGeneration(); seen == 0 || seen != state.Stamp.Generation {
		response.SpecJson = api.Encode(state.Spec)
	}
	return response, nil
}

func (s clusterService) Apply(ctx context.Context, request *api.ApplyRequest) (*api.ApplyResponse, error) {
	return forOperator(ctx, s, api.Cluster_Apply_FullMethodName, request, (*leaderTerm).apply)
}

func (t *leaderTerm) apply(request *api.ApplyRequest) (*api.ApplyResponse, error) {
	spec, specErr := api.Decode[plan.Spec](request.GetSpecJson())
	restore, restoreErr := api.Decode[*fsm.Restore](request.GetRestoreJson())
	keys, keysErr := api.Decode[*pki.Kubernetes](request.GetKubernetesJson())
	if err := cmp.Or(specErr, restoreErr, keysErr); err != nil {
		return nil, err
	}
	if (restore == nil) != (keys == nil) {
		return nil, status.Error(codes.InvalidArgument, "a restore needs the keys of its own backup")
	}
	// The review below is of this state, and the commit fails if the generation moves on.
	current := t.machine.current()
	state := current.State
	if state.Stamp.Generation != request.GetSeenGeneration() {
		return nil, status.Errorf(codes.Aborted, "the cluster is at generation %d, not %d", state.Stamp.Generation, request.GetSeenGeneration())
	}
	keys, err := current.keysWithSpec(spec, restore, keys, request.GetOwnCaJson())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	running := planner.Versions(state)
	if restore != nil {
		running = planner.AllRunning(state.Spec, spec)
		// The seed has checked too, but before it sent the snapshot.
		_, summary := t.summarize()
		if err := summary.MayRestore(spec); err != nil {
			return nil, status.Error(codes.FailedPrecondition, err.Error())
		}
	}
	review, err := planner.ReviewSpec(state.Spec, spec, running)
	if err := cmp.Or(err, signing.CheckSpec(spec)); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if err := t.Desired().MayBeginMaintenance(t.Observed(), spec); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	for id := range t.raftMembers() {
		if h, _ := spec.Host(id); state.Stamp.Generation == 0 && h.Role != plan.Master {
			return nil, status.Errorf(codes.InvalidArgument, "agent %s is an initial master, so the spec must list it as a master", id)
		}
	}
	if slices.ContainsFunc(spec.Hosts, func(h plan.Host) bool { return len(state.Plans[h.ID].Steps) == 0 }) {
		t.listenAnew()
	}
	change := state.Propose(spec)
	change.Restore = restore
	event := planner.AppliedEvent(state.Stamp.Generation+1, review, restore)
	event.By, event.Message = request.GetBy(), request.GetMessage()
	err = t.commit(change, attachments{Event: event, Kubernetes: keys})
	if errors.Is(err, fsm.ErrStale) {
		return nil, status.Error(codes.Aborted, err.Error())
	}
	if err != nil {
		return nil, err
	}
	return &api.ApplyResponse{Generation: state.Stamp.Generation + 1}, nil
}

func (s clusterService) Pause(ctx context.Context, request *api.PauseRequest) (*api.PauseResponse, error) {
	return forOperator(ctx, s, api.Cluster_Pause_FullMethodName, request, (*leaderTerm).pause)
}

func (t *leaderTerm) pause(request *api.PauseRequest) (*api.PauseResponse, error) {
	event := plan.Event{Kind: plan.EventOperator, By: request.GetBy(), Text: "resumed the cluster"}
	if request.GetPaused() {
		event.Text = "paused the cluster"
	}
	return &api.PauseResponse{}, t.commit(fsm.SetPaused(request.GetPaused()), attachments{Event: event})
}

func (s clusterService) Admit(ctx context.Context, request *api.AdmitRequest) (*api.Enrolment, error) {
	c, err := s.coordinator()
	if err != nil {
		return nil, err
	}
	pending, bootstrap, err := c.pendingBootstrapSecrets()
	if err != nil {
		return nil, err
	}
	if bootstrap && c.config.Mesh.MemberList().Generation == 0 {
		if _, initialMember := pending.initialMemberList().Member(request.GetAgentId()); initialMember {
			return pending.admitInitialMember(request)
		}
	}
	return forOperator(ctx, s, api.Cluster_Admit_FullMethodName, request, (*leaderTerm).admit)
}

func (t *leaderTerm) admit(request *api.AdmitRequest) (*api.Enrolment, error) {
	bootstrapSecrets, members := t.machine.directory()
	if bootstrapSecrets == nil {
		return nil, status.Error(codes.FailedPrecondition, "the cluster's bootstrap is not finished")
	}
	h, _ := t.State().Spec.Host(request.GetAgentId())
	return bootstrapSecrets.admit(members.MemberListFor(request.GetAgentId()), h, request)
}
