package actions

import (
	"cmp"
	"context"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/transport/api"
)

// findMembers probes every host, and fails unless one belongs to the cluster. It needs no quorum.
func findMembers(ctx context.Context, f *fleet.Fleet) (hosts fleet.Hosts, memberList pki.MemberList, err error) {
	if hosts, err = f.Find(ctx); err == nil {
		memberList, err = hosts.ProbeMembers(ctx)
	}
	return hosts, memberList, err
}

// findNamed gives the host that a command's argument means, and contacts no host.
func findNamed(ctx context.Context, f *fleet.Fleet, name string) (*fleet.Host, error) {
	hosts, err := f.Find(ctx)
	if err != nil {
		return nil, err
	}
	return hosts.Named(name)
}

// askMembers follows a probe. A host that could not be reached counts as a failure. The agents' service need not be running.
func askMembers[Answer any](ctx context.Context, hosts fleet.Hosts, call api.Call[api.None, Answer]) (map[*fleet.Host]Answer, error) {
	return fleet.Gather(hosts, func(h *fleet.Host) (none Answer, _ error) {
		if !h.Reachable() || !h.Enrolled() {
			return none, h.Unreachable
		}
		ctx, cancel := context.WithTimeout(ctx, fleet.CallTimeout)
		defer cancel()
		return fleet.Call(ctx, h, call, api.None{})
	})
}

// committedView is the view of a cluster that must exist. It starts no agent.
func committedView(ctx context.Context, f *fleet.Fleet) (hosts fleet.Hosts, v fleet.View, err error) {
	if hosts, err = f.Find(ctx); err != nil {
		return nil, v, err
	}
	memberList, v, err := f.ProbeAndView(ctx, hosts, fleet.ViewOptions{})
	if err == nil && memberList.Generation == 0 {
		err = cmp.Or(hosts.UnreachableError(), fleet.ErrNoCluster)
	}
	return hosts, v, err
}
