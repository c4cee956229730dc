package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// bootstrap claims the masters and starts their raft group, or resumes a bootstrap that
// was cut short. Going in address order, two seeds meet at one master, and one wins.
func (p proposal) bootstrap(ctx context.Context) (gateway *fleet.Host, _ error) {
	masters := fleet.Hosts(lists.Map(p.next.Masters(), func(entry plan.Host) *fleet.Host { return p.hosts.WithID(entry.ID) }))
	head, others := masters[0], masters[1:]
	if p.memberList.ClusterID == "" {
		if err := claim(ctx, head, p.next); err != nil {
			return nil, err
		}
	} else if !slices.EqualFunc(p.memberList.Members, p.next.Masters(), isListedAs) {
		return nil, errors.New(
			"an earlier apply began to found this cluster with other masters; list those again, or run `sealer-seed delete` first",
		)
	}
	for _, h := range others.Without(others.Enrolled()...) {
		if err := enrol(ctx, h, head, p.next.DataRoot); err != nil {
			return nil, err
		}
	}
	startRaft := func(h *fleet.Host) error {
		_, err := h.Agent.Bootstrap(ctx, &api.BootstrapRequest{})
		return h.Failed("start the raft group", err)
	}
	// The head goes last, as it waits for a leader and commits the cluster's keys.
	if err := others.Each(startRaft); err != nil {
		return nil, err
	}
	if err := startRaft(head); err != nil {
		return nil, fmt.Errorf("%w\ncheck that the masters reach each other on TCP ports %d and %d, then apply again",
			err, plan.AgentPort, plan.RaftPort)
	}
	return head, nil
}

// isListedAs leaves the key out, as a bootstrap that the first release began has pinned none.
func isListedAs(m pki.Member, h plan.Host) bool {
	return m.ID == h.ID && m.Role == h.Role && m.IP == h.IP && m.NodeName == h.NodeName
}

func claim(ctx context.Context, h *fleet.Host, spec plan.Spec) error {
	response, err := h.Agent.Claim(ctx, &api.ClaimRequest{
		ClusterName: spec.Name, InitialMembersJson: api.Encode(spec.Masters()), DataRoot: string(spec.DataRoot),
	})
	if status.Code(err) == codes.AlreadyExists {
		return fmt.Errorf("%w\nanother seed is at work; apply again to follow it", h.Failed("claim", err))
	}
	h.Info.ClusterID = response.GetClusterId()
	return h.Failed("claim", err)
}
