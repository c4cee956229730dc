package steps

import (
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

// writePodSecurity writes the admission configuration that the API server's flags name, if they name ours.
func (j job) writePodSecurity(level string) error {
	if level == "" {
		return nil
	}
	return j.Host.Write(host.File{Path: plan.PodSecurityFile(level), Mode: 0o600}, plan.PodSecurityConfig(level, j.plan.Image))
}
