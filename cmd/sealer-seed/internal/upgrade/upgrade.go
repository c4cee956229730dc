// Package upgrade orders the actions that replace the agents of a group of hosts: all
// masters, or one worker. It keeps no state, so it may be killed anywhere and run again.
//
// A new agent changes nothing until its upgrade is finished, and a group is rolled back
// only while none of it is. So no rollback discards a committed raft entry.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// Host is a host as it was found.
type Host struct {
	ID string
	// Installed and Wanted are digests of agents.
	Installed, Wanted string
	Pending           *api.Upgrade
	// Do runs the wanted agent there. group is the one to record.
	Do func(ctx context.Context, action api.UpgradeAction, group map[string]string) error
}

// Outdated reports whether there is anything to do on the host.
func (h Host) Outdated() bool { return h.Pending != nil || h.Installed != h.Wanted }

// previous is the agent that a rollback would leave.
func (h Host) previous() string {
	if h.Pending != nil {
		return h.Pending.Previous
	}
	return h.Installed
}

func (h Host) started() bool { return h.Pending != nil && h.Pending.Started }

// Begun reports whether an earlier run has come to any of the hosts.
func Begun(hosts []Host) bool {
	return slices.ContainsFunc(hosts, func(h Host) bool { return h.Pending != nil || h.Installed == h.Wanted })
}

// ErrRolledBack is in the error of a Replace that has left the hosts as they were before the upgrade.
var ErrRolledBack = errors.New("the old agents and their state were put back")

// Replace gives the hosts their wanted agents. comeUp is to return once those work together.
func Replace(ctx context.Context, hosts []Host, comeUp func(context.Context) error) error {
	if !slices.ContainsFunc(hosts, Host.Outdated) {
		return nil
	}
	hosts, err := finishEarlier(ctx, hosts)
	if err != nil {
		return err
	}
	group := rollbackGroup(hosts)
	// One that may have acknowledged entries keeps its log. The others start from their copies, and so forget any earlier try.
	swapped := lists.Filter(hosts, func(h Host) bool { return h.Outdated() && (group != nil || !h.started()) })
	err = together(ctx, swapped, api.SwapAgent, group)
	// One at a time, since each restarts its API proxy.
	for i := 0; err == nil && i < len(hosts); i++ {
		err = hosts[i].Do(ctx, api.StartAgent, nil)
	}
	if err == nil {
		err = comeUp(ctx)
	}
	switch {
	case err == nil:
		return together(ctx, lists.Filter(hosts, Host.Outdated), api.FinishUpgrade, nil)
	case ctx.Err() != nil:
		return err
	case group == nil:
		return fmt.Errorf("%w\nnothing was put back, since a host has finished this upgrade, or is out of reach and may have", err)
	}
	return errors.Join(err, rollBack(ctx, hosts))
}

// finishEarlier completes an upgrade to another build, if that can no longer be rolled back.
func finishEarlier(ctx context.Context, hosts []Host) ([]Host, error) {
	if rollbackGroup(hosts) != nil {
		return hosts, nil
	}
	earlier := func(h Host) bool { return h.started() && h.Installed != h.Wanted }
	err := together(ctx, lists.Filter(hosts, earlier), api.FinishUpgrade, nil)
	hosts = slices.Clone(hosts)
	for i, h := range hosts {
		if earlier(h) {
			hosts[i].Pending = nil
		}
	}
	return hosts, err
}

// rollbackGroup gives each host's previous agent, or nil unless it is certain that
// no host has finished: every one that an earlier run took along is here, and has not.
func rollbackGroup(hosts []Host) map[string]string {
	group := map[string]string{}
	for _, h := range hosts {
		group[h.ID] = h.previous()
	}
	for _, h := range hosts {
		if !h.Outdated() || (h.Pending != nil && len(h.Pending.Group) == 0) {
			return nil
		}
		if h.Pending == nil {
			continue
		}
		for id, previous := range h.Pending.Group {
			if group[id] != previous {
				return nil
			}
		}
	}
	return group
}

// rollBack starts no old agent while any host still has a log that the new ones wrote, whose later term would win an election.
func rollBack(ctx context.Context, hosts []Host) error {
	err := together(ctx, hosts, api.RestoreState, nil)
	if err == nil {
		err = together(ctx, hosts, api.RestoreAgent, nil)
	}
	if err != nil {
		return fmt.Errorf("the old agents are not all back: %w", err)
	}
	return ErrRolledBack
}

func together(ctx context.Context, hosts []Host, action api.UpgradeAction, group map[string]string) error {
	return errors.Join(parallel.Map(hosts, len(hosts), func(h Host) error { return h.Do(ctx, action, group) })...)
}
