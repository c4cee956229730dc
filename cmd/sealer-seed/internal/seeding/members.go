package seeding

import (
	"context"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// findMembers probes every host, and fails unless one belongs to the cluster. It needs no quorum.
func (s *Session) findMembers(ctx context.Context) error {
	if err := s.find(ctx); err != nil {
		return err
	}
	return s.probeMembers(ctx)
}

func (s *Session) probeMembers(ctx context.Context) error {
	s.lenient = true
	_, _, err := s.probeCluster(ctx)
	return err
}

// findNamed gives the host that a command's argument means, and contacts no host.
func (s *Session) findNamed(ctx context.Context, name string) (*target, error) {
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	return s.named(name)
}

// eachMember follows findMembers. A host that could not be reached counts as a failure.
func (s *Session) eachMember(work func(*target) error) error {
	return each(where(s.targets, func(t *target) bool { return enrolled(t) || !reachable(t) }), func(t *target) error {
		if !reachable(t) {
			return t.unreachable
		}
		return work(t)
	})
}

// askAgent runs a command of the agent's that prints JSON. The agent's service need not be running.
func askAgent[T any](ctx context.Context, t *target, command string) (answer T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	output, err := t.run(ctx, nil, plan.AgentBinary, command)
	if err != nil {
		return answer, err
	}
	answer, err = api.Decode[T](output)
	return answer, t.failed("read the answer to "+command, err)
}
