package hosttest

import (
	"context"
	"syscall"
)

// NetworkPolicy is that of steps.Probes.
func (m *Machine) NetworkPolicy(context.Context) error {
	if !m.nodeServices().NetworkPolicy {
		return syscall.ECONNREFUSED
	}
	return nil
}
