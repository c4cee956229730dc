package steps

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

var nextAgent = host.File{Path: plan.NextAgent, Mode: 0o700}

// keepAgent restores the agent's own files, but leaves it to the operator whether it starts at boot.
func (j job) keepAgent(ctx context.Context) error {
	running, err := host.RunningDigest()
	if err != nil {
		return err
	}
	if pinned := image.Digest(j.step.Agent); pinned != "" && pinned != running {
		return j.becomeAgent(ctx, pinned)
	}
	if j.Host.Matches(nextAgent, running) {
		_ = os.Remove(nextAgent.Path) // it costs only space
	}
	if err := j.Host.PlaceAgent(""); err != nil {
		return err
	}
	return j.Host.Write(host.File{Path: units.Agent.Path(), Mode: 0o644}, units.Agent.Content)
}

// becomeAgent does not return to this program, unless it fails.
func (j job) becomeAgent(ctx context.Context, pinned image.Digest) error {
	if !j.Host.Matches(nextAgent, pinned) {
		return fmt.Errorf("the agent %.19s has not been brought to this host", pinned)
	}
	if err := j.Host.CopyAgent(nextAgent.Path, pinned, units.Node.Name); err != nil {
		return err
	}
	if err := j.Host.Permit("restart the agent"); err != nil {
		return err
	}
	err := host.WithSystemd(ctx, func(s host.Systemd) error { return s.Restart(ctx, units.Agent.Name) })
	return runner.Waiting{Err: errors.Join(errors.New("the agent restarts"), err)}
}
