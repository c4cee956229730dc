package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// quorumTimeout is how long a command that can do without the leader looks for one.
const quorumTimeout = 20 * time.Second

// BeginMaintenance has a host drained and held out of service. Unless it detaches, it returns once the host may be switched off.
func BeginMaintenance(ctx context.Context, f *fleet.Fleet, name string, detach bool) error {
	hosts, v, err := installedView(ctx, f)
	if err != nil {
		return err
	}
	i, err := memberNamed(hosts, v.Spec, name)
	if err != nil {
		return err
	}
	h, generation := v.Spec.Hosts[i], v.Status.Generation
	if h.Leaves() {
		return badinput.Errorf("%s is being %s, and nothing was changed", h.Address, h.Removal)
	}
	if !h.Maintenance {
		// A reboot that it still owes must not come as a surprise when it is resumed.
		if _, underWay := requested(v.Status, v.Spec.Chore.Operation()); underWay {
			v.Spec.Chore.Hosts = lists.Without(v.Spec.Chore.Hosts, h.ID)
		}
		v.Spec.Hosts[i].Maintenance = true
		generation, err = commitEdited(ctx, v)
	}
	if err != nil || detach {
		return err
	}
	return followOperation(ctx, f, hosts, plan.MaintenanceOperation, generation, func(v fleet.View) (over bool, _ error) {
		if entry, _ := v.Spec.Host(h.ID); !entry.Maintenance {
			return true, fmt.Errorf("the maintenance of %s was called off; see `sealer-seed events`", h.Address)
		}
		return slices.ContainsFunc(v.Status.Hosts, func(s plan.HostStatus) bool { return s.ID == h.ID && s.Maintenance && s.Done }), nil
	})
}

// ResumeHost ends a host's own pause, which needs the host but no quorum, and its maintenance, which needs quorum but not the host.
func ResumeHost(ctx context.Context, f *fleet.Fleet, name string) error {
	onHost := SetHostPaused(ctx, f, name, false)
	asking, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	hosts, v, err := committedView(asking, f)
	if err != nil {
		if onHost == nil {
			f.Notef("warning: no leader has answered; if %s is in maintenance, it stays so until it is resumed again", name)
		}
		return onHost
	}
	i, err := memberNamed(hosts, v.Spec, name)
	if err != nil || !v.Spec.Hosts[i].Maintenance {
		return onHost
	}
	if errors.Is(onHost, ssh.ErrUnreachable) {
		f.Notef("warning: %s does not answer, and counts as a fault until it does", name)
	} else {
		f.Warn(onHost)
	}
	v.Spec.Hosts[i].Maintenance = false
	_, err = commitEdited(ctx, v)
	return err
}

// inMaintenance gives the addresses of the hosts that are held out, or are to be.
func inMaintenance(spec plan.Spec) (addresses []string) {
	for _, h := range spec.Hosts {
		if h.Maintenance {
			addresses = append(addresses, h.Address)
		}
	}
	return addresses
}

// inService leaves out the hosts that may be off.
func inService(hosts fleet.Hosts) fleet.Hosts {
	return hosts.Where(func(h *fleet.Host) bool { return !h.Entry.Maintenance })
}

// leaveOffInMaintenance keeps a provider from starting the hosts in maintenance. With no leader to name them, it starts all.
func leaveOffInMaintenance(ctx context.Context, f *fleet.Fleet, found fleet.Hosts) {
	provider, startsHosts := f.Provider.(providers.Starter)
	running := found.Where(func(h *fleet.Host) bool { return !h.Stopped })
	if !startsHosts || len(running) == len(found) || len(running.Masters()) < plan.Majority(len(found.Masters())) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	_, v, _ := f.ProbeAndView(ctx, running.Masters(), fleet.ViewOptions{}) // the proposal meets the same error
	provider.LeaveOff(inMaintenance(v.Spec))
}
