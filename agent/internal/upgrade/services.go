package upgrade

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// Systemd is the Services of a real host.
type Systemd struct{}

// StopAgent returns once the agent has stopped.
func (Systemd) StopAgent(ctx context.Context) error {
	return host.Local.Systemd.Stop(ctx, units.Agent.Name)
}

// Start leaves node services that are stopped to the agent, which knows whether the host is paused.
// Pods' routes and packet rules outlast their restart.
func (Systemd) Start(ctx context.Context) error {
	systemd := host.Local.Systemd
	if err := systemd.Start(ctx, units.Agent.Name); err != nil {
		return err
	}
	process, err := systemd.Process(ctx, units.Node.Name)
	if err != nil || process.PID == 0 {
		return err
	}
	running, _ := host.Local.Digest(fmt.Sprintf("/proc/%d/exe", process.PID)) // a process that has just ended is restarted too
	if installed, err := host.Local.Digest(plan.AgentBinary); err != nil || installed == running {
		return err
	}
	return systemd.Restart(ctx, units.Node.Name)
}
