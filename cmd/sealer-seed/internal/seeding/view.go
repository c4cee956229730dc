package seeding

import (
	"context"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	viewDeadline = 10 * time.Second
	// electionPatience outlasts a few elections.
	electionPatience = 45 * time.Second
)

// view is the leader's account of the cluster, and the master through which it came.
type view struct {
	spec    plan.Spec
	status  plan.Status
	gateway *target
}

func (t *target) view(ctx context.Context) (view, error) {
	ctx, cancel := context.WithTimeout(ctx, viewDeadline)
	defer cancel()
	response, err := api.NewClusterClient(t.agent()).View(ctx, &api.ViewRequest{}, api.LargeView())
	if err != nil {
		return view{}, t.failed("ask the leader", err)
	}
	v := view{gateway: t}
	if v.spec, err = api.Decode[plan.Spec](response.GetSpecJson()); err == nil {
		v.status, err = api.Decode[plan.Status](response.GetStatusJson())
	}
	return v, t.failed("read the leader's answer", err)
}

// awaitView asks the masters until one reaches a leader.
func (s *Session) awaitView(ctx context.Context) (view, error) {
	giveUp := time.Now().Add(electionPatience)
	masters := where(s.masters(), func(t *target) bool { return reachable(t) && enrolled(t) })
	for {
		v, _, err := first(ctx, masters, func(ctx context.Context, t *target) (view, error) { return t.view(ctx) })
		if err == nil {
			return v, nil
		}
		if len(masters) == 0 || time.Now().After(giveUp) {
			return v, fmt.Errorf("the cluster has no quorum, or this machine cannot reach it:\n%w\nbring a majority of its masters back; `sealer-seed status` shows who answers", err)
		}
		if err := pause(ctx, 300*time.Millisecond); err != nil {
			return v, err
		}
	}
}
