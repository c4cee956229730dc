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
	return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Stop(ctx, units.Agent.Name) })
}

// Start leaves node services that are stopped to the agent, which knows whether the host is paused.
// Pods' routes and packet rules outlast their restart.
func (Systemd) Start(ctx context.Context) error {
	return host.WithSystemd(ctx, func(s host.Systemd) error {
		if err := s.Start(ctx, units.Agent.Name); err != nil {
			return err
		}
		property, err := s.GetServicePropertyContext(ctx, units.Node.Name, "MainPID")
		if err != nil {
			return fmt.Errorf("ask systemd about %s: %w", units.Node.Name, err)
		}
		pid, _ := property.Value.Value().(uint32)
		if pid == 0 {
			return nil
		}
		running, _ := host.FileDigest(fmt.Sprintf("/proc/%d/exe", pid)) // a process that has just ended is restarted too
		if installed, err := host.FileDigest(plan.AgentBinary); err != nil || installed == running {
			return err
		}
		return s.Restart(ctx, units.Node.Name)
	})
}
