package seeding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// pauseTimeout outlasts the time after which a host counts as unreachable.
const pauseTimeout = 30 * time.Second

// SetHostPaused pauses or resumes one host, on the host itself, and so without quorum.
func (s *Session) SetHostPaused(ctx context.Context, name string, paused bool) error {
	t, err := s.findNamed(ctx, name)
	if err != nil {
		return err
	}
	s.targets = []*target{t}
	if err := s.probeMembers(ctx); errors.Is(err, errNoCluster) {
		return fmt.Errorf("%s belongs to no cluster", t.Name)
	} else if err != nil {
		return err
	}
	verb := "resume"
	if paused {
		verb = "pause"
	}
	_, err = t.run(ctx, nil, plan.AgentBinary, verb)
	return err
}

// SetPaused pauses or resumes the cluster. A pause returns once every host that answers has it.
func (s *Session) SetPaused(ctx context.Context, paused bool) error {
	if err := s.findMembers(ctx); err != nil {
		return err
	}
	v, err := s.awaitView(ctx)
	if err != nil {
		return fmt.Errorf("%w\nwithout quorum, name the hosts one by one", err)
	}
	if _, err := api.NewClusterClient(v.gateway.agent()).Pause(ctx, &api.PauseRequest{Paused: paused, By: operator()}); err != nil || !paused {
		return v.gateway.failed("commit", err)
	}
	for giveUp := time.Now().Add(pauseTimeout); ; {
		if v, err = s.nextView(ctx, v); err != nil {
			return err
		}
		behind := slices.DeleteFunc(v.status.Hosts, func(h plan.HostStatus) bool { return h.Paused })
		if time.Now().After(giveUp) || !slices.ContainsFunc(behind, func(h plan.HostStatus) bool { return !h.Unreachable }) {
			for _, h := range behind {
				s.notef("warning: %s does not answer, and pauses only once it reaches a master", h.Address)
			}
			return nil
		}
		if !sleep.For(ctx, pollInterval) {
			return context.Cause(ctx)
		}
	}
}
