package seeding

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/plan"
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
	// Prune allows hosts, addons and their objects to be removed, masters to become workers, and protections to be weakened.
	Prune bool
	// UpgradeAgents first makes this seed's agent the cluster's.
	UpgradeAgents bool
	// Confirm is asked before anything is removed or rolled back, and its error ends the work.
	Confirm func(what string) error

	restore *restoration
	// hostsConfirmed means that the operator has already agreed to the hosts that go.
	hostsConfirmed bool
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
	settings, err := s.settings(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if err := s.ensureHosts(ctx, finder.Obtain, &options); err != nil {
		return Outcome{}, err
	}
	var upgraded bool
	if options.UpgradeAgents {
		if upgraded, err = s.upgradeAgents(ctx); err != nil {
			return Outcome{}, err
		}
	}
	outcome, err := s.applyOnce(ctx, finder, settings, options)
	outcome.Changed = outcome.Changed || upgraded
	// What a new version of a chart or an app leaves behind is known only once it is applied.
	if err == nil && options.Prune && options.restore == nil && len(outcome.Status.Leftovers) > 0 {
		options.Replace = nil
		outcome, err = s.applyOnce(ctx, finder, settings, options)
	}
	for options.restore, options.Replace = nil, nil; err == nil && len(s.outdated()) > 0; {
		if err = s.adopt(ctx, s.cloud.Replace); err == nil {
			outcome, err = s.applyOnce(ctx, finder, settings, options)
		}
	}
	return outcome, err
}

// applyOnce makes the cluster match the hosts that exist now.
func (s *Session) applyOnce(ctx context.Context, finder images.Finder, settings plan.Settings, options ApplyOptions) (Outcome, error) {
	surplus := where(s.targets, func(t *target) bool { return t.Surplus })
	for _, name := range options.Replace {
		t, err := s.named(name)
		if err != nil {
			return Outcome{}, err
		}
		t.replace = true
	}
	defer s.unstage(ctx)
	p, err := s.propose(ctx, settings, options, finder.Obtain)
	if err != nil {
		return Outcome{}, err
	}
	for _, line := range p.review.Summary() {
		s.Progress.Note(line)
	}
	if err := s.askFirst(p, options, surplus); err != nil {
		return Outcome{}, err
	}
	if err := s.askAboutConfigs(p.committed.spec, options.Confirm); err != nil {
		return Outcome{}, err
	}
	before, after := p.snapshotActions()
	if options.Detach && len(s.snapshotsAt(after...)) > 0 {
		return Outcome{}, InputError{errors.New("an ETCD plugin saves its backup here once the work is done; leave out --detach")}
	}
	if err := s.takeSnapshots(ctx, before...); err != nil {
		return Outcome{}, err
	}
	gateway, outcome, generation, err := s.carryOut(ctx, &p, options)
	if err != nil {
		return outcome, err
	}

	// A host that fails to enrol holds up no other. An unreachable one may only lack the member list.
	silent := func(t *target) bool {
		return slices.ContainsFunc(p.committed.status.Hosts, func(h plan.HostStatus) bool { return h.Unreachable && h.ID == t.info.AgentID })
	}
	strangers := where(s.targets, func(t *target) bool { return reachable(t) && (!enrolled(t) || silent(t)) })
	enrolErr := each(strangers, func(t *target) error { return t.enrol(ctx, gateway, p.next.DataRoot) })
	if options.Detach {
		return outcome, errors.Join(s.upload(ctx, finder, p.next.Image), enrolErr, unreachableError(s.targets))
	}
	if outcome.Status, err = s.uploadAndWait(ctx, finder, p.next.Image, generation); err == nil && options.Prune && len(surplus) > 0 {
		err = s.pruneProvider(ctx, outcome.Status, surplus)
	}
	if err == nil {
		err = errors.Join(s.takeSnapshots(ctx, after...), s.verifyRemovals(ctx, p))
	}
	return outcome, errors.Join(err, enrolErr)
}

// carryOut places the agents, bootstraps the cluster if it is new, and commits the spec.
func (s *Session) carryOut(
	ctx context.Context,
	p *proposal,
	options ApplyOptions,
) (gateway *target, _ Outcome, generation uint64, err error) {
	if err := s.placeAgents(ctx, p.committed.spec); err != nil {
		return nil, Outcome{}, 0, err
	}
	s.unstage(ctx)
	p.next.Hosts = s.entries(p.committed.spec)
	gateway, generation = p.committed.gateway, p.committed.status.Generation
	if p.memberList.Generation == 0 {
		if gateway, err = s.bootstrap(ctx, p.memberList, p.next); err != nil {
			return nil, Outcome{}, 0, err
		}
	}
	outcome := Outcome{Changed: !p.committed.spec.Same(p.next) || options.restore != nil}
	request := &api.ApplyRequest{SpecJson: api.Encode(p.next), SeenGeneration: generation}
	if options.restore != nil {
		err = options.restore.deliver(ctx, s.masters(), request)
	}
	if err == nil && options.Prune {
		err = s.deleteCutOffWorkers(ctx, *p)
	}
	if err == nil && outcome.Changed {
		generation, err = gateway.commit(ctx, request)
	}
	return gateway, outcome, generation, err
}

func (t *target) commit(ctx context.Context, request *api.ApplyRequest) (generation uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	request.By = operator()
	response, err := api.NewClusterClient(t.agent()).Apply(ctx, request)
	switch err := t.failed("commit the spec", err); {
	case status.Code(err) == codes.Aborted:
		return 0, fmt.Errorf("%w\nsomeone else has just changed the cluster; see `sealer-seed plan`, then apply again", err)
	case status.Code(err) == codes.InvalidArgument:
		return 0, InputError{err}
	// It says what to do.
	case status.Code(err) == codes.FailedPrecondition:
		return 0, err
	case err != nil:
		return 0, fmt.Errorf("%w\napply again to resume", err)
	}
	return response.GetGeneration(), nil
}

func (s *Session) targetOf(h plan.Host) *target {
	return s.targets[slices.IndexFunc(s.targets, func(t *target) bool { return t.entry.ID == h.ID })]
}
