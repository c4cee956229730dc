package actions

import (
	"context"
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
)

// Rotate finds that one pod depends on the old keys. No stage ends by itself.
func (m *machine) Rotate(_ context.Context, message *api.RotateRequest) (*api.RotateResponse, error) {
	request, err := api.Decode[api.RotationRequest](message.GetRequestJson())
	if err != nil {
		return nil, err
	}
	s := m.site
	switch request.Action {
	case api.BeginRotation:
		s.state, err = s.state.Apply(fsm.BeginRotation{
			Seen: request.Seen, Current: plan.Trusted{plan.GossipKey: {"old"}}, New: map[plan.Key]string{plan.GossipKey: "new"},
		})
	case api.ListDependents:
		err = s.state.MayRetireKeys()
	case api.RetireKeys:
		s.state, err = s.state.Apply(fsm.RetireKeys(request.Seen))
	case api.CancelRotation:
		s.state, err = s.state.Apply(fsm.CancelRotation(true))
	}
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &api.RotateResponse{DependentsJson: api.Encode(plan.Dependents{Pods: []string{"default/old"}})}, nil
}

func (s *site) showRotation(summary *plan.Status) {
	if r := s.state.Keys.Rotation; r.Stage != "" {
		summary.Keys = plan.KeyStatus{Stage: r.Stage, Rotating: r.Keys, Cancelled: r.Cancelled}
		summary.Operations = append(summary.Operations, plan.Operation{Name: plan.RotateOperation})
	}
}

var onlyGossip = []plan.Key{plan.GossipKey}

// rotating is a cluster of one master whose gossip key is in a stage of its rotation.
func rotating(t *testing.T, stage plan.RotationStage) *site {
	s := running(t, 1, "m1")
	s.with(func() { s.state.APIOpen, s.state.Keys.Rotation = true, fsm.Rotation{Stage: stage, Keys: onlyGossip} })
	return s
}

func (s *site) wantStage(want plan.RotationStage) {
	s.t.Helper()
	s.with(func() {
		if stage := s.state.Keys.Rotation.Stage; stage != want {
			s.t.Errorf("the stage is %q, want %q", stage, want)
		}
	})
}

func TestACancelledRotationIsNotTakenForARetirement(t *testing.T) {
	s := rotating(t, "")
	f := s.open("m1")
	defer f.Close()
	options := RotateOptions{Detach: true, Confirm: yes}
	fleettest.WantError(t, "rotate", Rotate(t.Context(), f, onlyGossip, options), "")
	fleettest.WantError(t, "rotate again", Rotate(t.Context(), f, onlyGossip, options), "")
	s.wantStage(plan.Trusting)
	outcome, err := Cancel(t.Context(), f, "")
	if err != nil || !strings.Contains(outcome, "the rotation is called off") {
		t.Errorf("cancel gave %q and %v", outcome, err)
	}
	s.wantStage(plan.Checking)
	fleettest.WantError(t, "retire", RetireKeys(t.Context(), f, options), "was cancelled")
}

func TestARetirementNeedsForceAndCanBeCancelled(t *testing.T) {
	s := rotating(t, plan.Issued)
	f := s.open("m1")
	defer f.Close()
	_, err := Cancel(t.Context(), f, plan.RotateOperation)
	fleettest.WantError(t, "a late cancel", err, "cannot be cancelled")
	fleettest.WantError(t, "retire", RetireKeys(t.Context(), f, RotateOptions{Detach: true, Confirm: yes}), "add --force")
	options := RotateOptions{Detach: true, Force: true, Confirm: errors.New}
	fleettest.WantError(t, "retire with no consent", RetireKeys(t.Context(), f, options), "drop the old keys of gossip")
	s.wantStage(plan.Issued)
	options.Confirm = yes
	fleettest.WantError(t, "retire by force", RetireKeys(t.Context(), f, options), "")
	s.wantStage(plan.Checking)
	outcome, err := Cancel(t.Context(), f, "")
	if err != nil || !strings.Contains(outcome, "the retirement is called off") {
		t.Errorf("cancel gave %q and %v", outcome, err)
	}
	s.wantStage(plan.Issued)
}

// The end of a rotation starts no generation, so the leader cannot tell that a request was made before it.
func TestNoRotationBeginsUnaskedAsTheLastOneEnds(t *testing.T) {
	s := rotating(t, plan.Retiring)
	f := s.open("m1")
	defer f.Close()
	s.with(func() {
		s.onCall = func(call string) {
			if call == "Rotate" {
				s.state.Keys.Rotation = fsm.Rotation{}
			}
		}
	})
	fleettest.WantError(t, "rotate", Rotate(t.Context(), f, onlyGossip, RotateOptions{Detach: true, Confirm: errors.New}), "is under way")
	s.wantStage(plan.Retiring)
}
