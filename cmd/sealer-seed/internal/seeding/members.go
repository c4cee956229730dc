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
	_, _, err := s.explainSilence(ctx)
	return err
}

// only narrows the session to the member that a command's argument means.
func (s *Session) only(ctx context.Context, name string) (*target, error) {
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	t, err := s.named(name)
	if err != nil {
		return nil, err
	}
	s.targets = []*target{t}
	_, _, err = s.explainSilence(ctx)
	return t, err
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
