package hosttest

import (
	"errors"

	"github.com/sealer-seed/sealer/agent/nodeservices"
)

// Volumes is that of steps.Probes.
func (m *Machine) Volumes(c nodeservices.Volumes) error {
	if served := m.nodeServices().Volumes; served == nil || *served != c || !m.Exists(c.Kubeconfig) {
		return errors.New("the service for local volumes has not started")
	}
	return nil
}
