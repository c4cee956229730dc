package actions

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// This file is what apply asks of providers that make hosts.

// ensureHosts has the provider make what is missing, but no first host before the image is at hand.
func ensureHosts(ctx context.Context, f *fleet.Fleet, found fleet.Hosts, obtain imageSource, options ApplyOptions) (fleet.Hosts, error) {
	if len(found) < f.File.Masters.Count+f.File.Workers() || len(found.Surplus()) > 0 {
		if err := f.CheckFormatFirst(ctx, found.Masters(), options.UpgradeAgents); err != nil {
			return nil, err
		}
	}
	going := found.Where(func(h *fleet.Host) bool { return h.Outdated || h.Surplus })
	options.Confirm = namingVolumes(ctx, f, found.Masters(), going, options.Confirm)
	if err := askToReplace(found, options); err != nil {
		return nil, err
	}
	if arch := runtime.GOARCH; len(found) == 0 {
		if f.Cloud != nil {
			arch = "amd64"
		}
		if _, err := obtain(ctx, f.File.Image, []string{arch}); err != nil {
			return nil, err
		}
	}
	leaveOffInMaintenance(ctx, f, found)
	return f.Provide(ctx, f.Provider.Ensure)
}

// outdated gives the hosts that were made for another size than the Clusterfile's.
func outdated(hosts fleet.Hosts) fleet.Hosts {
	return hosts.Where(func(h *fleet.Host) bool { return h.Outdated })
}

// askToReplace is asked once, for all the hosts that a new size replaces.
func askToReplace(hosts fleet.Hosts, options ApplyOptions) error {
	replaced := outdated(hosts)
	switch {
	case len(replaced) == 0:
		return nil
	case !options.Prune || options.Detach:
		return badinput.Errorf(
			"the Clusterfile gives %s another size, and nothing was changed; add --prune, without --detach, to have them replaced one at a time, with their disks",
			replaced.Names(),
		)
	}
	question := "replace " + replaced.Names() + " one at a time, and delete them with all their data"
	if surplus := hosts.Surplus(); len(surplus) > 0 {
		question += ", as also " + surplus.Names()
	}
	return options.Confirm(question)
}

// deleteCutOffWorkers deletes the surplus instances that neither the leader nor this machine reaches, before their removal
// is committed. The leader then deletes their Nodes at once, and one that still ran would keep its pods beside their successors.
func (p proposal) deleteCutOffWorkers(ctx context.Context, f *fleet.Fleet) error {
	lost := p.surplus.Workers().Where(func(h *fleet.Host) bool { return errors.Is(h.Unreachable, ssh.ErrUnreachable) })
	if f.Cloud == nil || len(lost) == 0 || p.committed.Gateway == nil {
		return nil
	}
	// The question may have stood for a long time.
	now, err := p.committed.Gateway.View(ctx, p.committed.Status.Generation)
	if err != nil || now.Status.Paused || now.Status.Generation != p.committed.Status.Generation {
		return err
	}
	unwanted := lost.Where(func(h *fleet.Host) bool {
		return slices.ContainsFunc(now.Status.Hosts, func(s plan.HostStatus) bool { return s.Address == h.Name && s.Unreachable })
	})
	if len(unwanted) == 0 {
		return nil
	}
	return f.Provider.Prune(ctx, f.File, unwanted.NameList())
}

// cleanScriptsEnded waits for the uninstall of a host that keeps scripts, until that ends or first fails.
const cleanScriptsEnded = `while [ -e "$1" ] && [ "$(systemctl is-active "$2")" = active ]; do sleep 1; done`

// pruneProvider removes no host that the cluster has taken back meanwhile.
func pruneProvider(ctx context.Context, f *fleet.Fleet, status plan.Status, surplus fleet.Hosts) error {
	unwanted := surplus.NameList()
	if slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool { return slices.Contains(unwanted, h.Address) }) {
		return errors.New("someone else has changed the cluster, which now keeps a host that was to go; see `sealer-seed plan`")
	}
	// The leader lets a host go once its agent has stopped, which is before its clean scripts run.
	fleet.Visit(surplus.Reachable(), func(h *fleet.Host) {
		_, _ = h.Script(ctx, cleanScriptsEnded, plan.CleanScripts, plan.LeaveUnit) // one that no longer answers goes all the same
	})
	return f.Provider.Prune(ctx, f.File, unwanted)
}
