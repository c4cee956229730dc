// Package teardown removes from a host what the journal says was installed, and nothing else.
package teardown

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// Run may be interrupted and run again: the journal and the agent's binary go last.
// alone means that the host leaves a cluster which goes on.
func Run(ctx context.Context, journalPath string, alone bool) error {
	before, after := []plan.Occasion{plan.BeforeDelete, plan.BeforeClean}, []plan.Occasion{plan.AfterClean, plan.AfterDelete}
	if alone {
		before, after = before[1:], after[:1]
	}
	// The agent would put back what is removed, and it writes the journal.
	if err := stop(ctx, units.Agent.Name); err != nil {
		return err
	}
	if err := runScripts(ctx, before...); err != nil {
		return err
	}
	j, err := journal.Open(journalPath)
	if err != nil {
		return err
	}
	entries := j.Read()
	if err := stopEverything(ctx, entries); err != nil {
		return err
	}
	if entries.KubeletStarted {
		if err := removeNetwork(ctx, entries); err != nil {
			return err
		}
	}
	if err := errors.Join(firewall.Close(ctx), host.SetAliases(host.HostsFile, nil, host.New(j).Permit), releaseDNSAddress()); err != nil {
		return err
	}

	// Children sort after their parents, so going backwards empties a directory first.
	paths := slices.Sorted(maps.Keys(entries.Owned))
	for _, path := range slices.Backward(paths) {
		if path != plan.AgentDir && path != plan.AgentBinary && !TakenOver(path, entries) {
			err = errors.Join(err, Remove(path, entries.Owned[path]))
		}
	}
	if err != nil {
		return err
	}
	if err := forgetUnits(ctx, paths); err != nil {
		return err
	}
	if err := runScripts(ctx, after...); err != nil {
		return err
	}
	if err := Remove(plan.AgentDir, journal.Whole); err != nil {
		return err
	}
	staged, _ := filepath.Glob(plan.StagedAgentPrefix + "*")
	for _, path := range append(staged, plan.AgentBinary) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

func stopEverything(ctx context.Context, entries journal.Entries) error {
	ours := func(unit units.Unit) bool { return entries.Owned[unit.Path()] != "" }
	if ours(units.Kubelet) {
		if err := stop(ctx, units.Kubelet.Name); err != nil {
			return err
		}
	}
	if entries.KubeletStarted {
		releaseVolumes(ctx, entries)
	}
	if runtime := entries.Runtime; runtime != nil && runtime.Foreign {
		if err := emptyForeignRuntime(ctx, entries); err != nil {
			return err
		}
	}
	if ours(units.Containerd) {
		if err := errors.Join(stop(ctx, units.Containerd.Name), killShims(ctx)); err != nil {
			return err
		}
	}
	if entries.KubeletStarted {
		if err := stopPodSlice(ctx); err != nil {
			return err
		}
	}
	return stop(ctx, units.Node.Name)
}

func stop(ctx context.Context, unit string) error {
	return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Stop(ctx, unit) })
}

func forgetUnits(ctx context.Context, removed []string) error {
	return host.WithSystemd(ctx, func(s host.Systemd) error {
		for _, path := range removed {
			if strings.HasSuffix(path, ".service") {
				_ = s.ResetFailedUnitContext(ctx, filepath.Base(path)) // an error means that it had not failed
			}
		}
		return s.ReloadContext(ctx)
	})
}
