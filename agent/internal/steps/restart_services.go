package steps

import (
	"context"
	"slices"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.RestartServices, job.restartServices, brief, "see `journalctl -u kubelet -u containerd` on the host")
}

// ladder lists what a repair restarts, mildest first. None of them stops a pod.
var ladder = []units.Unit{units.Kubelet, units.Containerd, units.Node}

func (j job) restartServices(ctx context.Context, order plan.RestartInput) error {
	if j.Host.Journal.Read().RestartSerial >= order.Serial {
		return nil
	}
	// The kubelet goes last, since it depends on the others.
	for _, unit := range slices.Backward(ladder[:min(order.Level, len(ladder))]) {
		if !j.Host.Owns(unit.Path()) {
			continue
		}
		if err := j.Host.Permit("restart "+unit.Name, "the Node is missing or not Ready"); err != nil {
			return err
		}
		if err := j.Host.Systemd.Restart(ctx, unit.Name); err != nil {
			return err
		}
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.RestartSerial = order.Serial })
}
