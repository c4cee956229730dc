// Package teardown removes from a host what the journal says was installed, and nothing else.
package teardown

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Run may be interrupted and run again: the journal and the agent's binary go last.
// alone means that the host leaves a cluster which goes on.
func Run(ctx context.Context, journalPath string, alone bool) error {
	before, after := []plan.Trigger{plan.BeforeDelete, plan.BeforeClean}, []plan.Trigger{plan.AfterClean, plan.AfterDelete}
	if alone {
		before, after = before[1:], after[:1]
	}
	// The agent would put back what is removed, and it writes the journal.
	if err := host.Local.Systemd.Stop(ctx, units.Agent.Name); err != nil {
		return err
	}
	if err := runScripts(ctx, before...); err != nil {
		return err
	}
	j, err := journal.Open(journalPath)
	if err != nil {
		return err
	}
	h, entries := host.New(host.Local, j), j.Read()
	if err := stopEverything(ctx, entries); err != nil {
		return err
	}
	if entries.KubeletStarted {
		if err := removeNetwork(ctx, entries); err != nil {
			return err
		}
	}
	if err := errors.Join(firewall.Close(ctx), h.SetAliases(nil), releaseDNSAddress()); err != nil {
		return err
	}
	if err := RemoveOwned(h); err != nil {
		return err
	}
	if err := h.RemoveEtcdUser(ctx); err != nil {
		return err
	}
	if err := forgetUnits(ctx, entries); err != nil {
		return err
	}
	if err := runScripts(ctx, after...); err != nil {
		return err
	}
	if err := Remove(h.Machine, plan.AgentDir, journal.Whole); err != nil {
		return err
	}
	staged, _ := filepath.Glob(plan.StagedAgentPrefix + "*")
	return errors.Join(lists.Map(append(staged, plan.AgentBinary), os.RemoveAll)...)
}

func stopEverything(ctx context.Context, entries journal.Entries) error {
	ours := func(unit units.Unit) bool { return entries.Owned[unit.Path()] != "" }
	if ours(units.Kubelet) {
		if err := host.Local.Systemd.Stop(ctx, units.Kubelet.Name); err != nil {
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
		if err := errors.Join(host.Local.Systemd.Stop(ctx, units.Containerd.Name), killShims(ctx)); err != nil {
			return err
		}
	}
	if entries.KubeletStarted {
		if err := stopPodSlice(ctx); err != nil {
			return err
		}
	}
	return host.Local.Systemd.Stop(ctx, units.Node.Name)
}

func forgetUnits(ctx context.Context, entries journal.Entries) error {
	return host.WithDBus(ctx, func(conn *dbus.Conn) error {
		for path := range entries.Owned {
			if strings.HasSuffix(path, ".service") {
				_ = conn.ResetFailedUnitContext(ctx, filepath.Base(path)) // an error means that it had not failed
			}
		}
		return conn.ReloadContext(ctx)
	})
}
