package seeding

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/api"
)

// ApplyOptions are the flags of apply.
type ApplyOptions struct {
	// Detach returns as soon as the hosts can finish without this machine.
	Detach bool
	// StageOnly stops the hosts once they have the image.
	StageOnly bool
	// Replace names hosts that were re-imaged, whose old agents are to be retired.
	Replace []string
}

// Outcome is how an apply ended.
type Outcome struct {
	Changed bool
	// Status is the last one seen. It is empty after a detach.
	Status plan.Status
}

// Apply makes the cluster match the Clusterfile. It may be killed at any point and run again.
func (s *Session) Apply(ctx context.Context, options ApplyOptions) (Outcome, error) {
	finder, err := s.finder()
	if err != nil {
		return Outcome{}, err
	}
	if err := s.ensureHosts(ctx, finder.Obtain); err != nil {
		return Outcome{}, err
	}
	for _, name := range options.Replace {
		t, err := s.named(name)
		if err != nil {
			return Outcome{}, err
		}
		t.replace = true
	}
	roster, err := s.probe(ctx)
	if err != nil {
		return Outcome{}, err
	}
	s.startStoppedAgents(ctx)
	defer s.unstage(ctx)
	p, err := s.propose(ctx, roster, options.StageOnly, finder.Obtain)
	if err != nil {
		return Outcome{}, err
	}
	for _, line := range p.review.Lines() {
		s.Progress.Note(line)
	}

	if err := s.placeAgents(ctx); err != nil {
		return Outcome{}, err
	}
	s.unstage(ctx)
	p.next.Hosts = s.entries()
	gateway, generation := p.committed.gateway, p.committed.status.Generation
	if roster.Generation == 0 {
		if gateway, err = s.found(ctx, roster, p.next); err != nil {
			return Outcome{}, err
		}
	}
	outcome := Outcome{Changed: !p.committed.spec.Same(p.next)}
	if outcome.Changed {
		if generation, err = gateway.commit(ctx, p.next, generation); err != nil {
			return outcome, err
		}
	}

	// A host that fails to enrol holds up no other.
	strangers := where(s.targets, func(t *target) bool { return reachable(t) && !enrolled(t) })
	enrolErr := each(strangers, func(t *target) error { return t.enrol(ctx, gateway, p.next.DataRoot) })
	if options.Detach {
		return outcome, errors.Join(s.upload(ctx, finder, p.next.Image), enrolErr, unreachableError(s.targets))
	}
	outcome.Status, err = s.uploadAndWait(ctx, finder, p.next.Image, generation)
	return outcome, errors.Join(err, enrolErr)
}

// ensureHosts has the provider make what is missing, but no first host before the image is at hand.
func (s *Session) ensureHosts(ctx context.Context, obtain imageSource) error {
	if err := s.find(ctx); err != nil || !s.makesHosts() {
		return err
	}
	if _, _, err := s.missingHosts(); err != nil {
		return err
	}
	if len(s.targets) == 0 {
		if _, err := obtain(ctx, s.File.Image, []string{runtime.GOARCH}); err != nil {
			return err
		}
	}
	machines, err := s.provider.Ensure(ctx, s.File)
	if _, mistake := errors.AsType[providers.LoginError](err); mistake {
		return InputError{err}
	} else if err != nil {
		return err
	}
	return s.aimAt(machines)
}

// startStoppedAgents only warns: a member whose agent stays down is named when it does not report.
func (s *Session) startStoppedAgents(ctx context.Context) {
	err := each(where(s.targets, func(t *target) bool { return enrolled(t) && !t.presence.Running }), func(t *target) error {
		s.notef("%s: starting its agent", t.Name)
		_, err := t.run(ctx, nil, plan.AgentBinary, "install")
		return err
	})
	if err != nil {
		s.notef("warning: %v", err)
	}
}

func (s *Session) placeAgents(ctx context.Context) error {
	return each(where(s.targets, needsInstall), func(t *target) error {
		if err := t.install(ctx, s.File.Network); err != nil {
			return err
		}
		description, err := t.describe(ctx)
		t.presence.AgentID = description.GetAgentId()
		return err
	})
}

func (t *target) commit(ctx context.Context, spec plan.Spec, seen uint64) (generation uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	response, err := api.NewClusterClient(t.agent()).Apply(ctx, &api.ApplyRequest{SpecJson: api.Encode(spec), SeenGeneration: seen})
	switch err := t.failed("commit the spec", err); {
	case status.Code(err) == codes.Aborted:
		return 0, fmt.Errorf("%w\nsomeone else has just changed the cluster; see `sealer-seed plan`, then apply again", err)
	case err != nil:
		return 0, fmt.Errorf("%w\napply again to resume", err)
	}
	return response.GetGeneration(), nil
}

// enrol passes the agent's public key to a master, and that master's answer back.
func (t *target) enrol(ctx context.Context, gateway *target, dataRoot plan.DataRoot) error {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	description, err := t.describe(ctx)
	if err != nil {
		return err
	}
	enrolment, err := api.NewClusterClient(gateway.agent()).Admit(ctx, &api.AdmitRequest{AgentId: description.GetAgentId(), PublicKey: description.GetPublicKey()})
	if err != nil {
		return gateway.failed("admit "+t.Name, err)
	}
	enrolment.DataRoot = string(dataRoot)
	if _, err := api.NewHostClient(t.agent()).Enrol(ctx, enrolment); err != nil {
		return t.failed("enrol", err)
	}
	t.presence.ClusterID = enrolment.GetClusterId()
	return nil
}

func (s *Session) targetOf(h plan.Host) *target {
	return s.targets[slices.IndexFunc(s.targets, func(t *target) bool { return t.entry.ID == h.ID })]
}
