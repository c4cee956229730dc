package steps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/podprobe"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

// provePodTraffic keeps a host from being ready while its pods cannot talk, and says why they cannot.
// An installed host stays ready through a failure that has no known cause and does not last.
func (j job) provePodTraffic(ctx context.Context, input plan.PodNetworkInput, network podprobe.Network) error {
	lasting, err := j.Probes.PodTraffic(ctx, network)
	if err == nil {
		return nil
	}
	pods := input.PodCIDR
	if errors.Is(err, podprobe.ErrIPv6) {
		pods = input.PodCIDRv6
	}
	if unanswered := errors.Is(err, podprobe.ErrNoAnswer); unanswered || errors.Is(err, podprobe.ErrNotForwarded) {
		if block, found := j.Probes.ForwardBlock(ctx, pods); found {
			return fmt.Errorf("%s; %s", block.Problem, block.Remedy)
		}
		err = fmt.Errorf("%w; let the firewall forward traffic from and to %s", err, pods)
		// IPv6 is tried only once IPv4 has passed the same tunnels.
		if unanswered && pods == input.PodCIDR {
			err = fmt.Errorf("%w, and allow UDP port %d between the hosts", err, plan.VXLANPort)
		}
	}
	switch {
	case lasting:
		return err
	case j.Host.Journal.Read().AppliedGeneration == 0:
		// The peers may be starting too. The runner does not rest after a step that waits.
		sleep.For(ctx, time.Second)
		return runner.Waiting{Err: err}
	}
	return nil
}
