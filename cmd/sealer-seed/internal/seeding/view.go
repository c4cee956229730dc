package seeding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	viewDeadline = 10 * time.Second
	// electionTimeout outlasts a few elections.
	electionTimeout = 45 * time.Second
)

// ErrNoLeader ends a wait that was cut short while no master could reach a leader.
var ErrNoLeader = errors.New("no leader has answered; " + plan.LostQuorumRemedy)

// view is the leader's account of the cluster, and the master through which it came.
type view struct {
	spec    plan.Spec
	status  plan.Status
	gateway *target
}

func (t *target) view(ctx context.Context) (view, error) { return t.viewSince(ctx, 0) }

// viewSince leaves the spec empty if it is still of that generation.
func (t *target) viewSince(ctx context.Context, generation uint64) (view, error) {
	ctx, cancel := context.WithTimeout(ctx, viewDeadline)
	defer cancel()
	response, err := api.NewClusterClient(t.agent()).View(ctx, &api.ViewRequest{SeenGeneration: generation}, api.LargeView())
	if err != nil {
		return view{}, t.failed("ask the leader", err)
	}
	v := view{gateway: t}
	if v.spec, err = api.Decode[plan.Spec](response.GetSpecJson()); err == nil {
		v.status, err = api.Decode[plan.Status](response.GetStatusJson())
	}
	return v, t.failed("read the leader's answer", err)
}

// firstView asks these masters once.
func firstView(ctx context.Context, masters []*target) (view, error) {
	v, _, err := first(ctx, masters, func(ctx context.Context, t *target) (view, error) { return t.view(ctx) })
	return v, err
}

// awaitView asks the masters until one reaches a leader.
func (s *Session) awaitView(ctx context.Context) (view, error) {
	giveUp := time.Now().Add(electionTimeout)
	// A master that is to become a worker is still one.
	masters := where(s.targets, func(t *target) bool {
		return reachable(t) && enrolled(t) && (t.Role == plan.Master || isMaster(t))
	})
	for tries := 0; ; tries++ {
		v, err := firstView(ctx, masters)
		// A first call that is only cut short says nothing of the leader.
		if err == nil || (tries == 0 && ctx.Err() != nil) {
			return v, err
		}
		if tries == 0 && s.logIsLost(ctx) {
			return v, plan.ErrLogLost
		}
		if len(masters) == 0 || time.Now().After(giveUp) {
			return v, fmt.Errorf(
				"the cluster has no quorum, or this machine cannot reach it:\n%w\nkeep one of its masters under masters in the Clusterfile until new ones have joined; `sealer-seed status` shows who answers\n%s",
				err,
				plan.LostQuorumRemedy,
			)
		}
		if !sleep.For(ctx, 300*time.Millisecond) {
			return v, errors.Join(context.Cause(ctx), ErrNoLeader)
		}
	}
}

// committedView is the view of a cluster that must exist.
func (s *Session) committedView(ctx context.Context) (view, error) {
	if err := s.find(ctx); err != nil {
		return view{}, err
	}
	s.readOnly = true
	memberList, v, err := s.probeAndView(ctx)
	if err == nil && memberList.Generation == 0 {
		err = cmp.Or(unreachableError(s.targets), errNoCluster)
	}
	return v, err
}

// Get renders the committed spec as a Clusterfile.
func (s *Session) Get(ctx context.Context) ([]byte, error) {
	v, err := s.committedView(ctx)
	if err != nil {
		return nil, err
	}
	text, err := clusterfile.Render(v.spec, s.File)
	return fmt.Appendf(
		nil,
		"# Generation %d. The cluster holds no SSH login, so add spec.ssh. Passwords are not shown.\n%s",
		v.status.Generation,
		text,
	), err
}

func (v view) installed() bool { return len(v.spec.Hosts) > 0 && !v.spec.StageOnly }
