package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
)

// Find gives the hosts that exist, and has a cloud's firewall admit this machine. The hosts of an earlier call are no longer usable.
func (f *Fleet) Find(ctx context.Context) (Hosts, error) {
	hosts, err := f.take(f.Provider.Find(ctx, f.File))
	// The command may need no login, or repair what is in the way.
	f.Warn(f.gainAccess(ctx, hosts, false))
	return hosts, err
}

// FindReadOnly is Find for a command that must leave the firewall as it is.
func (f *Fleet) FindReadOnly(ctx context.Context) (Hosts, error) {
	hosts, err := f.take(f.Provider.Find(ctx, f.File))
	blocked, accessErr := f.behindFirewall(ctx, hosts)
	if blocked != nil {
		accessErr = errors.New(
			"the security group may not admit this machine, and this command changes nothing; `sealer-seed status` or `apply` adds its address",
		)
	}
	f.Warn(accessErr)
	return hosts, err
}

// Provide is Find for the hosts that exist after a provider's Ensure or Replace. It returns once they have booted.
func (f *Fleet) Provide(ctx context.Context, provide func(context.Context, *clusterfile.File) ([]providers.Machine, error)) (Hosts, error) {
	hosts, err := f.take(provide(ctx, f.File))
	if err != nil {
		return nil, err
	}
	if err := f.gainAccess(ctx, hosts, true); err != nil {
		return nil, err
	}
	return hosts, hosts.awaitBoot(ctx)
}

// Preview lists what the provider would make and delete.
func (f *Fleet) Preview(ctx context.Context, hosts Hosts) (lines []string, _ error) {
	surplus := hosts.Surplus()
	if len(surplus) > 0 {
		lines = append(lines, "with --prune, delete "+surplus.Names())
	}
	if f.Cloud != nil {
		made, err := f.Cloud.Preview(ctx, f.File)
		return append(lines, made...), err
	}
	wanted := hosts.Without(surplus...)
	masters, workers := f.File.Masters.Count-len(wanted.Masters()), f.File.Workers()-len(wanted.Workers())
	if masters+workers > 0 {
		lines = append(lines, fmt.Sprintf("make %d master(s) and %d node(s), and install Kubernetes on them", masters, workers))
	}
	return lines, nil
}

// take makes hosts of a provider's answer. It checks every login's keys and secrets, so a mistake there touches no host.
func (f *Fleet) take(machines []providers.Machine, err error) (hosts Hosts, _ error) {
	if err != nil {
		return nil, err
	}
	f.closeAgents()
	mistakes := map[*Host]error{}
	for _, machine := range machines {
		h := f.Host(machine)
		hosts = append(hosts, h)
		mistakes[h] = f.dialer.Check(loginOf(machine))
	}
	if err := hosts.Errors(mistakes); err != nil {
		return nil, badinput.Wrap(err)
	}
	return hosts, nil
}
