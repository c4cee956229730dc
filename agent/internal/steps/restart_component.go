package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.RestartComponent, job.restartComponent, brief, seeAgentLog+"; `sealer-seed cancel` calls the restart off")
}

var componentUnits = map[string]units.Unit{
	plan.KubeletComponent: units.Kubelet, plan.ContainerdComponent: units.Containerd, plan.NodeServicesComponent: units.Node,
}

func (j job) restartComponent(ctx context.Context, order plan.ComponentInput) error {
	if j.Host.Journal.Read().Chore.ID == order.Chore {
		return nil
	}
	if err := j.Host.Permit("restart " + order.Component); err != nil {
		return err
	}
	if err := j.restartByName(ctx, order.Component); err != nil {
		return err
	}
	if err := j.Host.Journal.Write(func(e *journal.Entries) { e.Chore = journal.Chore{ID: order.Chore} }); err != nil {
		return err
	}
	// The steps before this one find out whether it has come back.
	return runner.Waiting{Err: errors.New(order.Component + " is starting")}
}

func (j job) restartByName(ctx context.Context, component string) error {
	if unit, isUnit := componentUnits[component]; isUnit && j.Host.Owns(unit.Path()) {
		return j.Host.Systemd.Restart(ctx, unit.Name)
	}
	if !slices.Contains(staticPods, component) {
		return fmt.Errorf("sealer runs no %s on this host", component)
	}
	if component == plan.EtcdPod {
		if err := j.releaseEtcd(ctx); err != nil {
			return err
		}
	}
	return j.stopStaticPod(ctx, component)
}
