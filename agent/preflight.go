package agent

import (
	"context"
	"io"

	"github.com/gofrs/flock"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/preflight"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// Preflight runs preflight. It waits for any connectivity check, whose ports it would find in use.
func Preflight(ctx context.Context, request api.PreflightRequest) (result api.PreflightResult, err error) {
	err = exclusively(ctx, func() error {
		result = preflight.Run(ctx, request, host.Local.Exists(membershipPath))
		return nil
	})
	return result, err
}

// CheckConnectivity lets a seed try the paths between hosts and read this one's clock, until in ends.
func CheckConnectivity(ctx context.Context, in io.Reader, out io.Writer) error {
	// The lock is shared, since two seeds may each hold one host while they wait for another.
	return locked(ctx, (*flock.Flock).TryRLockContext, func() error {
		// An agent that is in place may be enrolled, and need its ports, at any moment.
		placed := host.Local.Exists(identityPath)
		return preflight.CheckConnectivity(ctx, in, out, func(p api.Port) bool {
			return placed && (p.Number == plan.AgentPort || p.Number == plan.RaftPort || p.Number == plan.GossipPort)
		})
	})
}
