package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// pauseTimeout outlasts the time after which a host counts as unreachable.
const pauseTimeout = 30 * time.Second

// SetHostPaused pauses or resumes one host, on the host itself, and so without quorum.
func SetHostPaused(ctx context.Context, f *fleet.Fleet, name string, paused bool) error {
	h, err := findNamed(ctx, f, name)
	if err != nil {
		return err
	}
	if _, err := (fleet.Hosts{h}).ProbeMembers(ctx); errors.Is(err, fleet.ErrNoCluster) {
		return fmt.Errorf("%s belongs to no cluster", h.Name)
	} else if err != nil {
		return err
	}
	verb := "resume"
	if paused {
		verb = "pause"
	}
	_, err = h.Run(ctx, nil, plan.AgentBinary, verb)
	return err
}

// SetPaused pauses or resumes the cluster. A pause returns once every host that answers has it.
func SetPaused(ctx context.Context, f *fleet.Fleet, paused bool) error {
	hosts, _, err := findMembers(ctx, f)
	if err != nil {
		return err
	}
	v, err := hosts.AwaitView(ctx)
	if err != nil {
		return fmt.Errorf("%w\nwithout quorum, name the hosts one by one", err)
	}
	if !paused {
		noteMaintenance(f, v.Spec)
	}
	if _, err := v.Gateway.Cluster.Pause(ctx, &api.PauseRequest{Paused: paused, By: operator()}); err != nil || !paused {
		return v.Gateway.Failed("commit", err)
	}
	for giveUp := time.Now().Add(pauseTimeout); ; {
		if v, err = hosts.NextView(ctx, v); err != nil {
			return err
		}
		behind := slices.DeleteFunc(v.Status.Hosts, func(h plan.HostStatus) bool { return h.Paused })
		if time.Now().After(giveUp) || !slices.ContainsFunc(behind, func(h plan.HostStatus) bool { return !h.Unreachable }) {
			for _, h := range behind {
				f.Notef("warning: %s does not answer, and pauses only once it reaches a master", h.Address)
			}
			return nil
		}
		if !sleep.For(ctx, pollInterval) {
			return context.Cause(ctx)
		}
	}
}
