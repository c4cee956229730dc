package steps

import (
	"context"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.EnsureAgent, job.ensureAgent, brief, "free some disk space")
}

// ensureAgent restores the running agent's own files, but leaves it to the operator whether it starts at boot.
func (j job) ensureAgent(context.Context) error {
	if err := j.Host.PlaceAgent(""); err != nil {
		return err
	}
	return j.Host.Write(host.File{Path: units.Agent.Path(), Mode: 0o644}, units.Agent.Content)
}
