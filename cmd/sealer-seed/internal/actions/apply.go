// Package actions has a function for each command that works on a cluster. They place agents over SSH,
// hand them the spec and the image, and ask them how things stand.
package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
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
	// Message is recorded with the commit.
	Message string
	// Confirm is asked before anything is removed or rolled back.
	Confirm Confirm

	restore *restoration
	// hostsConfirmed means that the operator has already agreed to the hosts that go.
	hostsConfirmed bool
}

// Outcome is how an apply ended.
type Outcome struct {
	Changed bool
	// Generation is that of the spec once it is committed, or found to be the cluster's. Review is how the spec differed.
	Generation uint64
	Review     planner.Review
	// Status is the last one seen. It is empty after a detach.
	Status plan.Status

	// remaining are the hosts that are left afterwards.
	remaining fleet.Hosts
}

// Apply makes the cluster match the Clusterfile. It may be killed at any point and run again.
func Apply(ctx context.Context, f *fleet.Fleet, options ApplyOptions) (Outcome, error) {
	in, err := openInputs(ctx, f)
	if err != nil {
		return Outcome{}, err
	}
	defer in.close()
	if options.restore != nil {
		in.backedUp = options.restore.State.Spec.Trust.Signature
	}
	hosts, err := f.Find(ctx)
	if err == nil && (f.MakesHosts() || options.UpgradeAgents) {
		err = in.refuseEarly(ctx, hosts, in.finder.Obtain)
	}
	if err == nil && f.MakesHosts() {
		options.hostsConfirmed = len(outdated(hosts)) > 0
		hosts, err = ensureHosts(ctx, f, hosts, in.forNewCluster(in.finder.Obtain), options)
	}
	var upgraded bool
	if err == nil && options.UpgradeAgents {
		upgraded, err = upgradeAgents(ctx, f, hosts)
	}
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := applyOnce(ctx, in, hosts, options)
	outcome.Changed = outcome.Changed || upgraded
	// What a new version of a chart or an app leaves behind is known only once it is applied.
	pruneLeftovers := options.Prune && options.restore == nil && len(outcome.Status.Leftovers) > 0
	options.restore, options.Replace = nil, nil
	first := outcome
	if err == nil && pruneLeftovers {
		outcome, err = applyOnce(ctx, in, outcome.remaining, options)
	}
	for err == nil && len(outdated(outcome.remaining)) > 0 {
		if hosts, err = f.Provide(ctx, f.Cloud.Replace); err == nil {
			outcome, err = applyOnce(ctx, in, hosts, options)
		}
	}
	outcome.Changed = outcome.Changed || first.Changed
	outcome.Generation, outcome.Review = max(outcome.Generation, first.Generation), first.Review
	return outcome, err
}

// applyOnce makes the cluster match the hosts that exist now.
func applyOnce(ctx context.Context, in inputs, found fleet.Hosts, options ApplyOptions) (outcome Outcome, _ error) {
	f := in.Fleet
	defer agents.Unstage(ctx, f, found)
	p, err := in.propose(ctx, found, proposeOptions{ApplyOptions: options, obtain: in.finder.Obtain, startAgents: true})
	if err != nil {
		return outcome, err
	}
	outcome.Review = p.review
	for _, line := range append(p.review.Summary(), p.volumes.lines()...) {
		f.Progress.Note(line)
	}
	if err := p.askFirst(options); err != nil {
		return outcome, err
	}
	if err := p.askAboutConfigs(options.Confirm); err != nil {
		return outcome, err
	}
	if err := p.askAboutPolicies(ctx, f, options); err != nil {
		return outcome, err
	}
	drift, err := p.askAboutDrift(ctx, f, options)
	if err != nil {
		return outcome, err
	}
	before, after := p.snapshotActions()
	if options.Detach && len(snapshotsAt(f.File, after...)) > 0 {
		return outcome, badinput.Errorf("an ETCD plugin saves its backup here once the work is done; leave out --detach")
	}
	if err := takeSnapshots(ctx, f, p.hosts, before...); err != nil {
		return outcome, err
	}
	gateway, generation, changed, err := p.carryOut(ctx, f, options)
	if err != nil {
		return outcome, err
	}
	outcome.Changed, outcome.Generation, outcome.remaining = changed, generation, p.hosts
	if !changed && options.Message != "" {
		f.Notef("the spec is unchanged, so the message is not recorded")
	}

	// A host that fails to enrol holds up no other. One that the leader does not hear from may only lack the member list.
	enrolErr := p.hosts.Reachable().Each(func(h *fleet.Host) error {
		if h.Enrolled() && !unheard(p.committed.Status, h.Info.AgentID) {
			return nil
		}
		return enrol(ctx, h, gateway, p.next.DataRoot)
	})
	driftErr := drift.begin(ctx, &outcome)
	if options.Detach {
		return outcome, errors.Join(in.upload(ctx, p.hosts, p.next.Image), enrolErr, driftErr, inService(p.hosts).UnreachableError())
	}
	f.Warn(driftErr)
	p.awaitRekeyed(ctx, gateway)
	outcome.Status, err = in.uploadAndWait(ctx, p.hosts, p.next.Image, generation)
	if err == nil && options.Prune && len(p.surplus) > 0 {
		err = pruneProvider(ctx, f, outcome.Status, p.surplus)
		// The way in to a cloud's hosts may have moved.
		if err == nil && f.Cloud != nil {
			outcome.remaining, err = f.Find(ctx)
		}
	}
	if err == nil {
		err = errors.Join(takeSnapshots(ctx, f, outcome.remaining, after...), p.verifyRemovals(ctx, f), drift.finish(ctx, &outcome))
	}
	return outcome, errors.Join(err, enrolErr)
}

// carryOut places the agents, bootstraps the cluster if it is new, and commits the spec, which by then has the new hosts' IDs.
func (p *proposal) carryOut(
	ctx context.Context,
	f *fleet.Fleet,
	options ApplyOptions,
) (gateway *fleet.Host, generation uint64, changed bool, err error) {
	if err := p.placeAgents(ctx, f); err != nil {
		return nil, 0, false, err
	}
	agents.Unstage(ctx, f, p.hosts)
	p.next.Hosts = p.entries()
	gateway, generation = p.committed.Gateway, p.committed.Status.Generation
	if p.memberList.Generation == 0 {
		if gateway, err = p.bootstrap(ctx); err != nil {
			return nil, 0, false, err
		}
	}
	changed = !p.committed.Spec.Same(p.next) || options.restore != nil
	request := &api.ApplyRequest{SpecJson: api.Encode(p.next), SeenGeneration: generation, Message: options.Message}
	request.OwnCaJson = api.Encode(p.ownCA)
	if options.restore != nil {
		err = options.restore.deliver(ctx, p.hosts.Masters(), request)
	}
	if err == nil && options.Prune {
		err = p.deleteCutOffWorkers(ctx, f)
	}
	if err == nil && changed {
		generation, err = commit(ctx, gateway, request)
	}
	return gateway, generation, changed, err
}

func commit(ctx context.Context, gateway *fleet.Host, request *api.ApplyRequest) (generation uint64, _ error) {
	request.By = operator()
	response, err := gateway.Cluster.Apply(ctx, request)
	err = gateway.Failed("commit the spec", err)
	switch status.Code(err) {
	// A failed precondition says what to do.
	case codes.OK, codes.FailedPrecondition:
		return response.GetGeneration(), err
	case codes.Aborted:
		return 0, fmt.Errorf("%w\nsomeone else has just changed the cluster; see `sealer-seed plan`, then apply again", err)
	case codes.InvalidArgument:
		return 0, badinput.Wrap(err)
	}
	return 0, fmt.Errorf("%w\napply again to resume", err)
}

// commitEdited commits the spec of a view, which the caller has changed.
func commitEdited(ctx context.Context, v fleet.View) (generation uint64, _ error) {
	return commit(ctx, v.Gateway, &api.ApplyRequest{SpecJson: api.Encode(v.Spec), SeenGeneration: v.Status.Generation})
}

// unheard reports whether the leader counts the agent with this ID as unreachable.
func unheard(status plan.Status, id string) bool {
	return slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool { return h.ID == id && h.Unreachable })
}
