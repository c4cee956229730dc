package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan/lists"
)

// This file keeps the seed from agents of an older format. Those of a newer one refuse it themselves.

// UpgradeCommand is how messages name the remedy.
const UpgradeCommand = "`sealer-seed apply --upgrade-agents`"

// needsUpgrade says why this seed cannot work with a member's agent.
func (h *Host) needsUpgrade() error {
	switch {
	case !h.Enrolled() || h.Spared:
		return nil
	case h.Info.Format < release.Format:
		return fmt.Errorf("%s has an agent of format %d, and this seed works with format %d; run %s, which restarts no pod",
			h.Name, h.Info.Format, release.Format, UpgradeCommand)
	case h.Info.Upgrade != nil && !h.Info.Upgrade.Started:
		return h.unfinishedUpgrade()
	}
	return nil
}

func (h *Host) unfinishedUpgrade() error {
	if h.Info.Upgrade == nil {
		return nil
	}
	return fmt.Errorf("%s: the upgrade of its agent is not finished; run %s again", h.Name, UpgradeCommand)
}

// RefuseOlderAgents fails if a master needs the upgrade. A worker that does counts as unreachable, and so holds up no other.
func (hosts Hosts) RefuseOlderAgents() error {
	masters := hosts.Where((*Host).IsMaster)
	for _, h := range hosts.Reachable().Without(masters...) {
		h.Unreachable = h.needsUpgrade()
	}
	return badinput.Wrap(masters.Each((*Host).needsUpgrade))
}

// CheckFormatFirst keeps a provider from making hosts for a cluster that this seed would then refuse.
// Masters that are off or still booting tell nothing, and are probed again later.
func (f *Fleet) CheckFormatFirst(ctx context.Context, masters Hosts, upgrading bool) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	attempt := newFleet(f.Config)
	defer attempt.Close()
	probed := Hosts(lists.Map(masters, func(h *Host) *Host { return attempt.Host(h.Machine) }))
	return probed.Each(func(h *Host) error {
		if err := h.Probe(ctx); badinput.Is(err) {
			return err
		}
		if upgrading {
			return nil
		}
		return badinput.Wrap(h.needsUpgrade())
	})
}
