package steps

import (
	"context"
	"net/netip"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/podprobe"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

// Probes measure whether the node services do their work.
type Probes interface {
	// Mirror fails unless the registry mirror answers with its own certificate.
	Mirror(ctx context.Context) error
	// MetadataGuard fails unless the rule that keeps pods from the cloud's metadata service is in place.
	MetadataGuard(ctx context.Context) error
	// Service fails unless one of the node services says that it works, and as their file now declares it.
	Service(ctx context.Context, name nodeservices.Service) error
	// PodTraffic is podprobe.Prober.Check.
	PodTraffic(ctx context.Context, network podprobe.Network) (lasting bool, _ error)
	// ForwardBlock is firewall.ForwardBlock.
	ForwardBlock(ctx context.Context, pods netip.Prefix) (firewall.Block, bool)
	// StandAside is nodeservices.StandAside.
	StandAside(ctx context.Context, aside bool)
}

type localProbes struct{ pods podprobe.Prober }

func (*localProbes) Mirror(ctx context.Context) error {
	return nodeservices.VerifyMirror(ctx, plan.Mirror(), plan.NodeServices)
}

func (*localProbes) MetadataGuard(ctx context.Context) error {
	return nodeservices.VerifyMetadataGuard(ctx)
}

func (*localProbes) Service(ctx context.Context, name nodeservices.Service) error {
	return nodeservices.Verify(ctx, plan.NodeServicesSocket, name)
}

func (p *localProbes) PodTraffic(ctx context.Context, network podprobe.Network) (bool, error) {
	return p.pods.Check(ctx, network)
}

func (*localProbes) ForwardBlock(ctx context.Context, pods netip.Prefix) (firewall.Block, bool) {
	return firewall.ForwardBlock(ctx, pods)
}
