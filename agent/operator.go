package agent

import (
	"os"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/record"
)

// SetPaused pauses or resumes this host. It needs neither the agent nor quorum, and lasts across reboots.
func SetPaused(paused bool) error {
	if !host.Exists(membershipPath) {
		return ErrNotEnrolled
	}
	if paused {
		return record.Save(plan.PauseFile, true)
	}
	return os.RemoveAll(plan.PauseFile)
}

// Certificates lists this host's certificates for Kubernetes.
func Certificates() []api.Certificate { return steps.Certificates() }
