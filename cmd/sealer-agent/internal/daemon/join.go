package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

// Join does for an instance what the seed does over SSH: preflight, the agent, and enrolment.
func Join(ctx context.Context, invitation api.Invitation) error {
	result, err := agent.Preflight(ctx, invitation.Request)
	for _, f := range result.Findings {
		if !f.Warning {
			err = errors.Join(err, fmt.Errorf("%s: %s; %s", f.Check, f.Problem, f.Remedy))
		}
	}
	if err != nil {
		return err
	}
	if err := agent.Install(ctx, api.InstallRequest{Role: plan.Worker, IP: result.IP, Network: invitation.Request.Network}); err != nil {
		return err
	}
	self, err := Describe(ctx)
	if err != nil {
		return err
	}
	request := &api.JoinRequest{
		Name:          result.NodeName,
		Token:         invitation.Token,
		AgentId:       self.GetAgentId(),
		PublicKey:     self.GetPublicKey(),
		PreflightJson: api.Encode(result),
	}
	// Only the master that leads answers.
	for i := 0; ; i++ {
		enrolment, err := askToJoin(ctx, invitation.CACert, invitation.Masters[i%len(invitation.Masters)], request)
		if err == nil {
			_, err = localAgent().Enrol(ctx, enrolment)
			return err
		}
		if code := status.Code(err); code == codes.PermissionDenied || code == codes.InvalidArgument || !sleep.For(ctx, time.Second) {
			return fmt.Errorf("join the cluster: %w", err)
		}
	}
}

func askToJoin(ctx context.Context, caCert string, master pki.Member, request *api.JoinRequest) (*api.Enrolment, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := mesh.DialAnonymously(caCert, master)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return api.NewJoiningClient(conn).Join(ctx, request)
}
