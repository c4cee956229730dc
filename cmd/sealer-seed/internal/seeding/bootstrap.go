package seeding

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// bootstrap claims the masters and starts their raft group, or resumes a bootstrap that
// was cut short. Going in address order, two seeds meet at one master, and one wins.
func (s *Session) bootstrap(ctx context.Context, claimed pki.MemberList, spec plan.Spec) (gateway *target, err error) {
	initialMembers := spec.Masters()
	head := s.targetOf(initialMembers[0])
	if claimed.ClusterID == "" {
		if err := head.claim(ctx, spec); err != nil {
			return nil, err
		}
	} else if !slices.Equal(claimed.Members, pki.NewMemberList(plan.Stamp{}, initialMembers).Members) {
		return nil, errors.New(
			"an earlier apply began to found this cluster with other masters; list those again, or run `sealer-seed delete` first",
		)
	}
	var others []*target
	for _, h := range initialMembers[1:] {
		t := s.targetOf(h)
		others = append(others, t)
		if !enrolled(t) {
			if err := t.enrol(ctx, head, spec.DataRoot); err != nil {
				return nil, err
			}
		}
	}
	// The head goes last, as it waits for a leader and commits the cluster's keys.
	if err := each(others, func(t *target) error { return t.startRaft(ctx) }); err != nil {
		return nil, err
	}
	if err := head.startRaft(ctx); err != nil {
		return nil, fmt.Errorf(
			"%w\ncheck that the masters reach each other on TCP ports %d and %d, then apply again",
			err,
			plan.AgentPort,
			plan.RaftPort,
		)
	}
	return head, nil
}

func (t *target) claim(ctx context.Context, spec plan.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	claim, err := api.NewHostClient(t.agent()).Claim(ctx, &api.ClaimRequest{
		ClusterName: spec.Name, InitialMembersJson: api.Encode(spec.Masters()), DataRoot: string(spec.DataRoot),
	})
	if status.Code(err) == codes.AlreadyExists {
		return fmt.Errorf("%w\nanother seed is at work; apply again to follow it", t.failed("claim", err))
	}
	t.info.ClusterID = claim.GetClusterId()
	return t.failed("claim", err)
}

func (t *target) startRaft(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	_, err := api.NewHostClient(t.agent()).Bootstrap(ctx, &api.BootstrapRequest{})
	return t.failed("start the raft group", err)
}
